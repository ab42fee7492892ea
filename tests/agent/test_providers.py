"""Whole runs that keep to a provider's limits, through its real SDK against a loopback server."""

import io

import PIL.Image
import pytest
from support.model_servers import ModelServer, Turn
from support.scripts import python

from workings import Budget, ask
from workings.errors import ConfigError
from workings.models import Image, Message, ScriptedModel


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as server:
        server.stand_in_for_providers(monkeypatch)
        yield server


def test_a_reply_that_breaks_off_is_asked_for_again_and_is_never_the_answer(server):
    broken = [Turn("The total is 98", finish="OTHER"), Turn(finish="MALFORMED_FUNCTION_CALL")]
    server.will(*broken, Turn("No data was given."), *broken)
    run = ask("What is the total?", model="gemini:gemini-3-flash-preview")
    assert (run.answer, run.usage.output_tokens) == ("No data was given.", 150)
    assert server.requests[2].body == server.requests[0].body

    run = ask("What is the total?", model="gemini:gemini-3-flash-preview", budget=Budget(retries=1))
    assert run.status == "failed" and "MALFORMED_FUNCTION_CALL" in run.answer and "98" not in run.answer


def test_a_reply_is_capped_at_what_the_budget_has_left(server):
    server.will(Turn("Hello."), Turn("Hello."))
    model = "anthropic:claude-sonnet-4-6"
    ask("Hello?", model=model, budget=Budget(tokens=20_000))
    ask("Hello?", model=model, budget=Budget(cost=0.15))  # it writes a million tokens for $15
    by_tokens, by_cost = (request.body["max_tokens"] for request in server.requests)
    assert 17_000 < by_tokens < 19_500 and by_cost == pytest.approx(10_000, abs=1)

    run = ask("Hello? " * 1000, model=model, budget=Budget(tokens=1500))
    assert run.status == "out_of_budget" and len(server.requests) == 2


def test_no_request_has_an_image_that_a_provider_refuses():
    refused = """
from PIL import Image
Image.new("1", (8001, 1)).save("wide.png")
Image.new("L", (1, 8001)).save("tall.jpg")
Image.new("L", (8000, 1)).save("fine.jpg")
open("half.png", "wb").write(open("wide.png", "rb").read()[:30])
"""
    charts = [
        python(f"for n in range(4): Image.new('1', (2001, {k})).save(f'{k}-{{n}}.png')") for k in range(1, 7)
    ]
    model = ScriptedModel([python(refused), *charts, "Done."], sees_images=True)
    assert ask("Draw.", model=model).status == "answered"

    def sizes(request):
        images = [image for message in request.messages for image in message.images]
        return [PIL.Image.open(io.BytesIO(image.data)).size for image in images]

    told = model.requests[1].messages[-1].text
    assert (told.count("too many pixels"), told.count("damaged")) == (2, 1)
    assert sizes(model.requests[1]) == [(8000, 1)]
    assert sizes(model.requests[-1]) == [(2001, k) for k in range(2, 7) for _ in range(4)]


def test_the_images_of_a_request_stay_under_its_size_limit():
    from workings.models.images import with_sendable_images

    PIL.Image.new("1", (1, 1)).save(file := io.BytesIO(), "PNG")
    heavy = Message("user", "Look.", (Image(file.getvalue().ljust(3_400_000)),))
    assert [len(each.images) for each in with_sendable_images([heavy] * 8)] == [0] * 5 + [1] * 3


async def test_a_server_does_not_tell_its_users_where_its_model_is_kept(tmp_path, caplog):
    from workings.server.config import Config
    from workings.server.state import State
    from workings.settings import load_settings

    (weights := tmp_path / "m.gguf").write_text("damaged")
    state = State(Config(settings=load_settings(), model=f"local:{weights}"))
    with pytest.raises(ConfigError, match=r"^m\.gguf is not a GGUF file"):
        await state.model(None, state.store_of("local"))
    assert str(weights) in caplog.text
