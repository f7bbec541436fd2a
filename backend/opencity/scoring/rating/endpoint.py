"""One request to an OpenAI-compatible chat endpoint, and what its reply means."""

import base64
import json
import os
import re
import time
from contextlib import suppress
from typing import Any

import httpx2

from opencity.errors import OpenCityError
from opencity.io.web import crosses_in_clear, excerpt, open_client, seconds_to_wait, status_words
from opencity.options import packaged

KEY_VARIABLE = packaged("rate")["key_variable"]

_ROUTE = "/chat/completions"
_MOST_BYTES = 1 << 20
_FILTERED = "content_filter", "content_policy_violation"
_THROTTLED = re.compile(r"(?i)rate.?limit|too many requests|resource.exhausted|\b429\b")
_BARRED_ACCOUNT = re.compile(r"(?i)\bkey\b|credential|country|(use|access to) (this |the )?model")
CHECK_KEY = f"Check the key: it comes from QGIS's authentication store, or from the variable {KEY_VARIABLE}."
_TOP_UP = "Add credit to the account, and run it again."
_CHECK_ADDRESS = "Check the model's name, and the address: it usually ends in /v1."
FATAL_STATUS = {401: CHECK_KEY, 402: _TOP_UP, 404: _CHECK_ADDRESS, 405: _CHECK_ADDRESS}


class Failure(Exception):
    """This image got no answer, though another may."""


class Forbidden(Failure):
    """The server bars this image. If it bars all from the start, the key is the likelier cause."""


class RetryableError(Failure):
    """The same request may succeed later, after `seconds` where the server says so."""

    def __init__(self, cause: str, seconds: float | None = None, throttled: bool = False) -> None:
        super().__init__(cause)
        self.seconds = seconds
        self.throttled = throttled


class Endpoint:
    """Images and the key go to this address alone: no redirect is followed. Thread-safe."""

    def __init__(self, address: str, model: str, temperature: float | None, timeout: float) -> None:
        self.url = _chat_url(address)
        self._timeout = timeout
        self._reached = False
        self._key = key_for(self.url)
        if not model.strip():
            raise OpenCityError("--model", "none was given", "Name a model of the endpoint that sees images.")
        self.settings: dict[str, Any] = {"model": model.strip()}
        if temperature is not None:
            self.settings["temperature"] = float(temperature)
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._client = open_client(self.url, headers, timeout)

    def close(self) -> None:
        self._client.close()

    def ask(self, prompt: str, jpeg: bytes) -> str:
        """Return the model's words; none if filtered or cut off.

        `OpenCityError` means that all would fail.
        """
        picture = {"url": f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"}
        content = [{"type": "text", "text": prompt}, {"type": "image_url", "image_url": picture}]
        response, body = self._post({**self.settings, "messages": [{"role": "user", "content": content}]})
        error = _error_in(body)
        if response.is_success and error is None:
            return self._hidden(_words(body))
        status = _status_of(error) if response.is_success else response.status_code
        if status == 400 and any(code in body for code in _FILTERED):
            return ""
        raise self._error(status, response.headers, body)

    def _post(self, request: dict[str, Any]) -> tuple[httpx2.Response, str]:
        deadline = time.monotonic() + self._timeout
        body = b""
        try:
            with self._client.stream("POST", self.url, json=request) as response:
                self._reached = True
                for piece in response.iter_bytes():
                    if len(body := body + piece) > _MOST_BYTES:
                        raise Failure(f"the reply is longer than {_MOST_BYTES >> 20} MB")
                    if time.monotonic() > deadline:
                        raise httpx2.ReadTimeout("")
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            cause = f"it cannot be reached ({self._quoted(str(error))})"
            if self._reached:
                raise RetryableError(cause) from None
            raise OpenCityError(
                self.url, cause, "Check the address, the proxy, and that the server runs."
            ) from None
        except httpx2.TimeoutException:
            raise RetryableError(f"no answer came within --timeout, {self._timeout:g} s") from None
        except httpx2.HTTPError as error:
            raise RetryableError(f"the connection broke ({self._quoted(str(error))})") from None
        return response, body.decode("utf-8", "replace")

    def _error(self, status: int, headers: httpx2.Headers, body: str) -> Exception:
        if 300 <= status < 400:
            elsewhere = self._quoted(headers.get("location", "").partition("?")[0])
            remedy = "Nothing was sent there. If you trust that address, give it as the endpoint."
            return OpenCityError(self.url, f"it redirects to {elsewhere or 'another address'}", remedy)
        # A server that refuses a key often quotes a part of it.
        detail = "" if status == 401 else self._quoted(_complaint(body))
        cause = status_words(status) + (f" ({detail})" if detail else "")
        if status == 403 and _BARRED_ACCOUNT.search(detail):
            return OpenCityError(self.url, cause, CHECK_KEY)
        if status in FATAL_STATUS or "insufficient_quota" in body:
            return OpenCityError(self.url, cause, FATAL_STATUS.get(status, _TOP_UP))
        if status in (408, 409, 429) or status >= 500:
            return RetryableError(cause, seconds_to_wait(headers), throttled=status == 429)
        return Forbidden(cause) if status == 403 else Failure(cause)

    def _hidden(self, text: str) -> str:
        """Local servers take any key, such as "1". That is no secret, and may be the rating itself."""
        return text.replace(self._key, "***") if len(self._key) > 4 else text

    def _quoted(self, text: str) -> str:
        return excerpt(self._hidden(text))


def _chat_url(address: str) -> httpx2.URL:
    """A wrong address is not quoted, since it may be the key."""
    remedy = "Give the server's address, such as http://localhost:8000/v1."
    try:
        url = httpx2.URL(address.strip())
    except (httpx2.InvalidURL, ValueError):
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise OpenCityError("--endpoint", "this is no http:// or https:// address", remedy)
    if url.userinfo or url.query or url.fragment:
        raise OpenCityError("--endpoint", "it holds a password or parameters", f"Leave them out. {CHECK_KEY}")
    return url.copy_with(path=url.path.rstrip("/").removesuffix(_ROUTE) + _ROUTE)


def key_for(url: httpx2.URL) -> str:
    """Return the user's key, if any, unless it would cross a network to `url` unencrypted."""
    key = os.environ.get(KEY_VARIABLE, "").strip().strip("\"'").removeprefix("Bearer ")
    if not re.fullmatch(r"[!-~]*", key):
        raise OpenCityError("The key", "it holds spaces or characters that no key has", CHECK_KEY)
    if key and crosses_in_clear(url):
        remedy = f"Use https://, or give no key and unset {KEY_VARIABLE}."
        raise OpenCityError(url, "the key would cross the network unencrypted", remedy)
    return key


def _words(body: str) -> str:
    try:
        choice = json.loads(body)["choices"][0]
        content = choice["message"].get("content") or ""
        if choice.get("finish_reason") in ("length", "content_filter"):
            return ""
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Failure("the reply is no chat completion") from None


def _unwrapped(body: str) -> dict[str, Any]:
    """Return a reply's JSON object. Gemini wraps it in a list."""
    with suppress(ValueError, RecursionError):
        found = _first(json.loads(body))
        return found if isinstance(found, dict) else {"detail": found}
    return {}


def _first(value: Any) -> Any:
    return value[0] if value and isinstance(value, list) else value


def _error_in(body: str) -> Any:
    """Return the error that a reply holds, or None.

    A gateway sends its status before the model has answered, so it reports a failure under 200: at the top,
    or in the choice, as OpenRouter does.
    """
    reply = _unwrapped(body)
    choice = _first(reply.get("choices"))
    choice = choice if isinstance(choice, dict) else {}
    if error := reply.get("error") or reply.get("errors") or choice.get("error"):
        return _first(error)
    if reply.get("object") == "error":
        return reply
    return "the model failed" if choice.get("finish_reason") == "error" else None


def _status_of(error: Any) -> int:
    """Return the HTTP status that an error stands for. One that names none is the server's, and may pass."""
    fields = error if isinstance(error, dict) else {}
    for name in "code", "status", "status_code":
        if re.fullmatch(r"[45]\d\d", str(fields.get(name))):
            return int(fields[name])
    if fields.get("code") == "invalid_api_key":
        return 401
    return 429 if _THROTTLED.search(str(error)) else 500


def _complaint(body: str) -> str:
    """Return the message of a JSON error, in the layouts of OpenAI, Gemini, Ollama, vLLM and FastAPI."""
    reply = _unwrapped(body)
    found = _error_in(body) or _first(reply.get("detail")) or reply
    return str(found.get("message") or found.get("msg") or "" if isinstance(found, dict) else found)
