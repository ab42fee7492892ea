"""Runs real frameworks' agents, in processes of their own, against a scripted model and our server."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PACKAGES = (
    "ai@7.0.185",
    "@ai-sdk/openai@3.0.141",
    "@ai-sdk/otel@1.0.185",
    "@e2b/code-interpreter@2.8.0",
    "@opentelemetry/api@1.9.1",
    "@opentelemetry/exporter-trace-otlp-http@0.223.3",
    "@opentelemetry/resources@2.12.2",
    "@opentelemetry/sdk-trace-node@2.12.2",
    "zod@4.6.7",
)


def variables_for(server, model, version="1.4"):
    return {
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "OTEL_EXPORTER_OTLP_ENDPOINT": server.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{server.key}",
        "OTEL_RESOURCE_ATTRIBUTES": f"service.name=analyst,service.version={version},deployment.environment.name=prod",
        "E2B_API_URL": server.url,
        "E2B_SANDBOX_URL": server.url,
        "E2B_API_KEY": server.key,
        "E2B_DOMAIN": "localhost",
        "SALES": str(HERE.parents[2] / "examples" / "sales.csv"),
    }


def run_agent(framework, variables, *questions, folder=None):
    """Gives what it wrote to standard error."""
    command = [sys.executable, HERE / "analysts.py", framework]
    if framework == "vercel":
        flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline", "--silent"]
        subprocess.run(["npm", "install", "--prefix", folder, *flags, *PACKAGES], check=True)
        command = ["node", shutil.copy(HERE / "vercel.mjs", folder)]
    ran = subprocess.run([*command, *questions], env=os.environ | variables, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stderr
