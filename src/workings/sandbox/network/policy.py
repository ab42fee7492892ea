"""Which hosts a sandbox may reach, at which addresses, and with which credentials."""

import ipaddress
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from workings.errors import ConfigError

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_DEFAULT_PORTS = {"http": 80, "https": 443}
_ENTRY = re.compile(
    r"(?:(https?)://)?(\*\.)?([^\s/:@*\[\]]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?/?", re.IGNORECASE
)
_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_HEADER_NAME, _HEADER_VALUE = re.compile(r"[\w-]+", re.ASCII), re.compile(r"[!-~]([ -~]*[!-~])?")
_PLAIN_HEADER = re.compile(r"accept.*|content-.*|user-agent|.*-(version|beta)", re.IGNORECASE)
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@dataclass(frozen=True)
class Service:
    """A host that a sandbox may reach. The proxy adds `headers` to each request; the code never sees them."""

    host: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Destination:
    scheme: str
    host: str
    port: int

    @classmethod
    def parse(cls, scheme: str, authority: str) -> "Destination":
        found = _ENTRY.fullmatch(authority)
        if not found or found[1] or found[2] or scheme not in _DEFAULT_PORTS:
            raise Refused("that is not an HTTP or HTTPS address")
        try:
            return cls(scheme, _normal_host(found[3]), _port(found[4]) or _DEFAULT_PORTS[scheme])
        except ValueError:
            raise Refused("that is not a host's name") from None

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"


class Refused(Exception):
    """Its message goes to the sandbox and into the trace."""


@dataclass(frozen=True)
class Rule:
    scheme: str | None
    subdomains: bool
    host: str
    port: int | None
    headers: Mapping[str, str]

    def covers(self, to: Destination) -> bool:
        named = (
            to.host.endswith(f".{self.host}") and not _address(to.host)
            if self.subdomains
            else to.host == self.host
        )
        return (
            named and self.scheme in (None, to.scheme) and to.port == (self.port or _DEFAULT_PORTS[to.scheme])
        )

    @property
    def secrets(self) -> list[str]:
        """Each header's value, and the token in one such as `Bearer TOKEN`."""
        values = [value for name, value in self.headers.items() if not _PLAIN_HEADER.fullmatch(name)]
        parts = {part for value in values for part in (value, value.rpartition(" ")[2])}
        return sorted((part for part in parts if len(part) >= 8), key=len, reverse=True)


class Policy:
    def __init__(self, entries: Iterable[str | Service]) -> None:
        if isinstance(entries, str | Service):
            entries = [entries]
        self.listed: list[str] = []
        """The entries without their credentials."""
        self.rules: list[Rule] = []
        self._ranges: list[ipaddress.IPv4Network | ipaddress.IPv6Network] = []
        for entry in entries:
            service = entry if isinstance(entry, Service) else _service_from_text(entry)
            self.listed.append(service.host)
            try:
                if re.search(r"[\d:]/\d+$", service.host) and "//" not in service.host:
                    self._ranges.append(ipaddress.ip_network(service.host))
                else:
                    self.rules.append(_rule(service))
            except ValueError:
                raise ConfigError(
                    f"{service.host!r} cannot be on the network's allow-list. Write it like api.example.com, "
                    "*.example.com, https://example.com:8443, 127.0.0.1:8000 or 10.0.0.0/8, with no path."
                ) from None
        # The most exact rule wins, so that a wider one does not drop a service's credential.
        self.rules.sort(key=lambda rule: (rule.subdomains, -len(rule.host), not rule.headers))

    @property
    def lists_loopback(self) -> bool:
        return any(_is_loopback(rule.host) for rule in self.rules)

    def rule_for(self, to: Destination) -> Rule:
        """Decided on the name alone, since even looking a name up would carry it out of the machine."""
        rule = next((rule for rule in self.rules if rule.covers(to)), None)
        if rule is None:
            raise Refused(f"{to.authority} is not on the sandbox's allow-list")
        if rule.headers and to.scheme == "http" and rule.scheme != "http" and not _is_loopback(to.host):
            raise Refused(f"{to.host} has a credential, which is sent only over HTTPS")
        return rule

    def check_address(self, to: Destination, text: str) -> None:
        address = _unwrapped(ipaddress.ip_address(text))
        if address.is_global and not address.is_multicast:
            return
        itself = Destination(to.scheme, str(address), to.port)
        listed = any(rule.covers(itself) for rule in self.rules) or any(
            address in each for each in self._ranges
        )
        if not (listed or (address.is_loopback and _is_loopback(to.host))):
            raise Refused(f"{to.host} is at a private address that is not on the sandbox's allow-list")


def _service_from_text(entry: object) -> Service:
    """`HOST`, or `HOST Header: value`, where `$NAME` in the value is a variable of the host's environment."""
    if not isinstance(entry, str):
        raise ConfigError(
            f"The network's allow-list takes text and Service entries, not {type(entry).__name__}."
        )
    host, _, header = entry.strip().partition(" ")
    name, _, value = header.partition(":")

    def variable(found: re.Match[str]) -> str:
        if not os.environ.get(wanted := found[1] or found[2]):
            raise ConfigError(f"The credential for {host} needs the variable {wanted}, which is not set.")
        return os.environ[wanted]

    return Service(
        host, {name.strip(): re.sub(r"\$(\w+)|\$\{(\w+)\}", variable, value).strip()} if header else {}
    )


def _rule(service: Service) -> Rule:
    for name, value in service.headers.items():
        if not (_HEADER_NAME.fullmatch(name) and isinstance(value, str) and _HEADER_VALUE.fullmatch(value)):
            raise ConfigError(
                f"A header for {service.host} is not valid: it needs a name and one line of ASCII."
            )
    if not (found := _ENTRY.fullmatch(service.host)):
        raise ValueError(service.host)
    scheme = found[1].lower() if found[1] else None
    return Rule(scheme, bool(found[2]), _normal_host(found[3]), _port(found[4]), dict(service.headers))


def _normal_host(text: str) -> str:
    if address := _address(text.strip("[]")):
        return str(address)
    name = text.removesuffix(".").encode("idna").decode().lower()
    if not _NAME.fullmatch(name):
        raise ValueError(text)
    return name


def _port(text: str | None) -> int | None:
    if text and not 0 < int(text) < 1 << 16:
        raise ValueError(text)
    return int(text) if text else None


def _address(text: str) -> Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(address) & 0xFFFF_FFFF) if address in _NAT64 else None
        return address.ipv4_mapped or address.sixtofour or translated or address
    return address
