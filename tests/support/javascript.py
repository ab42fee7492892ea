"""JavaScript's clients, installed from npm and pointed at our server."""

import os
import subprocess

NPM_OPTIONS = {
    "npm_config_ignore_scripts": "true",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_prefer_offline": "true",
    "npm_config_update_notifier": "false",
}


def install(folder, *packages):
    subprocess.run(
        ["npm", "install", "--prefix", folder, *packages], env=os.environ | NPM_OPTIONS, check=True
    )


def variables_for(server):
    return {
        "OPENAI_BASE_URL": f"{server.url}/v1",
        "OPENAI_API_KEY": server.key,
        "E2B_API_URL": server.url,
        "E2B_SANDBOX_URL": server.url,
        "E2B_API_KEY": server.key,
        "E2B_DOMAIN": "localhost",
    }
