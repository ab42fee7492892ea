"""Finds personal data that has a shape: addresses, phone numbers and ids.

A pattern only proposes, and its reach is bounded, so the time is linear. A checksum or a numbering plan
decides. Figures are the evidence that a trace is kept for, so digits with no sign of being an id stay.
"""

import ipaddress
import re
from collections.abc import Callable, Iterator

import phonenumbers
from stdnum import iban, luhn
from stdnum.br import cpf
from stdnum.ca import sin
from stdnum.cn import ric
from stdnum.es import dni, nie
from stdnum.fr import nir
from stdnum.in_ import aadhaar
from stdnum.it import codicefiscale
from stdnum.nl import bsn
from stdnum.us import ssn

Found = tuple[int, int, str]

# Not the middle of a word, a number or a hash. An escape such as \n ends a word too.
_START = r"(?:(?<![A-Za-z0-9])(?<![0-9]\.)|(?<=\\[nrt]))"
_END = r"(?![A-Za-z0-9]|\.[0-9])"
_LOOK_BACK = 40

_DOMAIN = re.compile(r"(?:@|%40)(?:[^\W_][\w-]{0,62}\.){1,8}([^\W\d_]{2,24})(?![\w(\[])")
_MAILBOX = re.compile(r"\w[\w.%+'-]{0,63}\Z")
# The ends of `a@b.values`, a product of matrices, and of `logo@2x.png`.
_NOT_A_DOMAIN = frozenset({"values", "real", "imag", "loc", "iloc", "png", "jpg", "jpeg", "svg", "gif"})

_CARD = re.compile(
    rf"{_START}(?:[2-6][0-9]{{13,18}}|[2-6][0-9]{{3}}([ -])(?:[0-9]{{4}}\1[0-9]{{4}}\1[0-9]{{4}}"
    rf"|[0-9]{{6}}\1[0-9]{{4,5}})){_END}"
)
_ISSUER = re.compile(
    r"(?:4\d{3}|5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720|6011|6[245]\d\d|35[2-8]\d)\d{12}"
    r"|3[47]\d{13}|3(?:0[0-5]|[68]\d)\d{11}|(?:4\d|62)\d{17}"
)
_IBAN = re.compile(rf"{_START}[A-Z]{{2}}[0-9]{{2}}(?=((?: ?[A-Z0-9]){{11,30}}))")
_INTERNATIONAL = re.compile(r"(?<![\w+)\]])\+[1-9](?:(?: ?\(|\) ?|[ .-])?[0-9]){7,14}")
_MORE_OF_A_FIGURE = re.compile(r"\.?\d|e[+-]\d")
_AMERICAN = re.compile(
    rf"{_START}(?<!-)(?:1[ .-])?(?:\([2-9]\d\d\) ?\d{{3}}[ .-]|[2-9]\d\d([.-])\d{{3}}\1)\d{{4}}{_END}(?!-\d)"
)
_CALLED_A_PHONE = re.compile(
    r"""(?i:(?<![a-z])(?:(?:tele)?phone|telefon|tel|mobile|fax)(?:[ _](?:number|no))?)\.?["']?"""
    r"""(?: ?[:=#] ?| is | )["']?((?:\+|\(|(?=0)|(?=\d{3}[ -]\d{3}[ -]\d{4})|(?=[2-9]\d{9}\b))"""
    rf"""[0-9](?:[ ()/-]{{0,2}}[0-9]){{6,14}}){_END}"""
)
_IPV4 = re.compile(rf"{_START}(?:[0-9]{{1,3}}\.){{3}}[0-9]{{1,3}}{_END}")
_IPV6 = re.compile(r"(?<![\w:])(?:[0-9A-Fa-f]{0,4}:){2,7}[0-9A-Fa-f]{0,4}(?![\w:])")
_A_VERSION = re.compile(r"(?i:version|release|build|section)\W{0,4}\Z|[=<>~]=\Z")

# The shape, its check, and the word that must come before a shape that an ordinary figure could have.
_NATIONAL_IDS: tuple[tuple[str, Callable[[str], bool], str], ...] = (
    (r"(?<!-)\d{3}-\d\d-\d{4}(?!-\d)", ssn.is_valid, ""),
    (r"\d{3} ?\d\d ?\d{4}", ssn.is_valid, r"ssn|social security"),
    (r"[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]", bool, ""),  # British national insurance
    (r"\d{3}[ -]?\d{3}[ -]?\d{3}", sin.is_valid, r"(?-i:SIN)|social insurance"),
    (r"\d{3}\.\d{3}\.\d{3}-\d\d", cpf.is_valid, ""),
    (r"\d{11}", cpf.is_valid, "cpf"),
    (r"\d{8}-?[A-Z]", dni.is_valid, ""),
    (r"[XYZ]-?\d{7}-?[A-Z]", nie.is_valid, ""),
    (r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]", codicefiscale.is_valid, ""),
    (r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d", nir.is_valid, ""),
    (r"\d{4} ?\d{4} ?\d{4}", aadhaar.is_valid, "aadhaa?r"),
    (r"\d{9}", bsn.is_valid, "bsn"),
    (r"\d{6}(?:19|20)\d{9}[\dX]", ric.is_valid, ""),
)
_NATIONAL = tuple(
    (
        re.compile((rf"(?i:\b(?:{word})\b)\D{{1,20}}?" if word else "") + f"{_START}({shape}){_END}", re.A),
        check,
    )
    for shape, check, word in _NATIONAL_IDS
)
_ENOUGH_DIGITS = re.compile(r"[0-9][ .-]?[0-9]")


def find_personal_data(text: str) -> Iterator[Found]:
    """The start, end and label of each item. They may overlap."""
    yield from _emails(text)
    if _ENOUGH_DIGITS.search(text):
        for find in (_ibans, _cards, _national_ids, _phones, _ip_addresses):
            yield from find(text)


def _emails(text: str) -> Iterator[Found]:
    for domain in _DOMAIN.finditer(text):
        mailbox = _MAILBOX.search(text, max(domain.start() - 64, 0), domain.start())
        if mailbox and domain[1] not in _NOT_A_DOMAIN:
            yield mailbox.start(), domain.end(), "email"


def _cards(text: str) -> Iterator[Found]:
    for match in _CARD.finditer(text):
        digits = re.sub("[ -]", "", match[0])
        years = match[1] and all(re.fullmatch(r"(?:19|20)\d\d", part) for part in match[0].split(match[1]))
        if _ISSUER.fullmatch(digits) and luhn.is_valid(digits) and not years:
            yield *match.span(), "card"


def _ibans(text: str) -> Iterator[Found]:
    for match in _IBAN.finditer(text):
        # What follows it may look like more of it, so each end of a group is tried.
        for group in re.finditer(r"\S+", match[1]):
            end = match.end() + group.end()
            if group.end() >= 11 and iban.is_valid(text[match.start() : end], check_country=False):
                yield match.start(), end, "iban"
                break


def _national_ids(text: str) -> Iterator[Found]:
    for pattern, is_valid in _NATIONAL:
        yield from ((*match.span(1), "national-id") for match in pattern.finditer(text) if is_valid(match[1]))


def _phones(text: str) -> Iterator[Found]:
    for match in _INTERNATIONAL.finditer(text):
        # What follows it may look like more of it, so each end of a group is tried.
        ends = [match.start() + group.end() for group in re.finditer(r"\d+", match[0])]
        written = [text[match.start() : end] for end in ends if not _MORE_OF_A_FIGURE.match(text, end)]
        if numbers := list(filter(_is_phone, written)):
            best = max(numbers, key=lambda n: (phonenumbers.is_valid_number(phonenumbers.parse(n)), len(n)))
            yield match.start(), match.start() + len(best), "phone"
    yield from ((*match.span(), "phone") for match in _AMERICAN.finditer(text))
    yield from ((*match.span(1), "phone") for match in _CALLED_A_PHONE.finditer(text))


def _is_phone(text: str) -> bool:
    if len(text) < 10:
        return False
    try:
        number = phonenumbers.parse(text)
    except phonenumbers.NumberParseException:
        return False
    # One that is set out in groups need only have a possible length. A bare one could be a signed figure.
    if text[1:].isdigit():
        return len(text) > 10 and phonenumbers.is_valid_number(number)
    groups = re.findall(r"\d+", text)
    if groups[0] != str(number.country_code) or ("." in text and (" " in text or len(groups) < 4)):
        return False
    if len(groups) == 2 or all(len(group) == 3 for group in groups[1:]):  # two figures, or thousands
        return not text.endswith("000") and phonenumbers.is_valid_number(number)
    return phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE


def _ip_addresses(text: str) -> Iterator[Found]:
    for match in _IPV4.finditer(text):
        thousands = re.fullmatch(r"\d{1,2}(?:\.\d{3}){3}", match[0])  # 1.234.100.200, as in Germany
        version = _A_VERSION.search(text, max(match.start() - _LOOK_BACK, 0), match.start())
        if not thousands and not version and _is_address(match[0]):
            yield *match.span(), "ip-address"
    for match in _IPV6.finditer(text):
        groups = [group for group in match[0].split(":") if group]
        # Not a slice, such as a[10::2].
        if (len(groups) > 2 or match[0].lower().startswith("fe80")) and _is_address(match[0]):
            yield *match.span(), "ip-address"


def _is_address(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified)
