"""A large file as a stream of blocks, lines or XML elements, so that its text is never held whole."""

import codecs
import gzip
import re
from collections.abc import Callable, Iterator
from itertools import chain
from xml.parsers import expat

from defusedxml import EntitiesForbidden

from opencity.reporting import Reporter
from opencity.sources import limits
from opencity.sources.files import Entry

Attributes = dict[str, str]
Closer = Callable[[], object]
Opener = Callable[[Attributes], Closer | None]
"""It is called where an element starts, and may return what is to be called where it ends."""

BLOCK_BYTES = 1 << 20
VALUE_BYTES = limits.Limit(20_000_000, "bytes in one XML value")


def unpacked_blocks(file: Entry, reporter: Reporter) -> Iterator[bytes]:
    """Yield the content without any gzip wrapper, while progress moves from 0 to 1."""
    size = file.size
    unpacked = 0
    with file.open() as stream:
        is_packed = stream.read(2) == b"\x1f\x8b"
        stream.seek(0)
        content = gzip.GzipFile(fileobj=stream) if is_packed else stream
        while block := content.read(BLOCK_BYTES):
            unpacked += len(block)
            limits.FILE_BYTES.check(unpacked, file)
            if unpacked > 16 * BLOCK_BYTES:
                limits.PACKING_RATIO.check(unpacked / size, file)
            reporter.progress("Reading the city model", min(stream.tell() / size, 0.999))
            yield block


def lines(file: Entry, reporter: Reporter) -> Iterator[bytes]:
    """Yield the lines that are not blank, without the record separator of a JSON text sequence."""
    unfinished = bytearray()
    for block in chain(unpacked_blocks(file, reporter), [b"\n"]):
        *ends, rest = re.split(rb"[\r\n]", block) if b"\r" in block else block.split(b"\n")
        for end in ends:
            if line := bytes(unfinished + end).strip(b" \t\x1e\x1a"):
                yield line
            unfinished.clear()
        unfinished += rest
        limits.JSON_BYTES.check(len(unfinished), file)


class Scanner:
    """Calls an opener for each element, which is chosen by the element's name without its prefix.

    Namespaces are not resolved. They differ with every version of CityGML, and deliveries use prefixes that
    they never declare. Entities are refused, and no DTD or schema is loaded.
    """

    def __init__(self, file: Entry) -> None:
        self._file = file
        self._parser = expat.ParserCreate("utf-8")
        self._parser.specified_attributes = True
        self._parser.buffer_text = True
        self._parser.EntityDeclHandler = _refuse_entity
        self._quiet_bytes = 0

    def text(self, take: Callable[[str], object]) -> Closer:
        """Return the closer that hands the text of the element that has just started to `take`."""
        pieces: list[str] = []
        self._parser.CharacterDataHandler = pieces.append

        def close() -> None:
            self._parser.CharacterDataHandler = None
            take("".join(pieces))

        return close

    def scan(self, opener_of: Callable[[str], Opener | None], reporter: Reporter) -> None:
        openers: dict[str, Opener | None] = {}
        closers: list[Closer | None] = []
        deepest = limits.DEPTH.most

        def start(name: str, attributes: Attributes) -> None:
            self._quiet_bytes = 0
            if len(closers) >= deepest:
                limits.DEPTH.check(len(closers) + 1, self._file)
            if name not in openers:
                openers[name] = opener_of(name.rpartition(":")[2])
            opener = openers[name]
            if opener and attributes:
                attributes = {key.rpartition(":")[2]: value for key, value in attributes.items()}
            closers.append(opener(attributes) if opener else None)

        def end(_name: str) -> None:
            if closer := closers.pop():
                closer()

        self._parser.StartElementHandler = start
        self._parser.EndElementHandler = end
        try:
            self._feed(_decoded(unpacked_blocks(self._file, reporter)))
        except (limits.DamageError, UnicodeError) as error:
            raise limits.DamageError(f"line {self._parser.CurrentLineNumber:,}: {error}") from error
        except expat.ExpatError as error:
            raise limits.DamageError(f"its XML is cut off or not well-formed: {error}") from error
        finally:
            del self._parser  # Its handlers would keep all that was read alive.

    def _feed(self, blocks: Iterator[bytes] | Iterator[str]) -> None:
        for block in blocks:
            self._quiet_bytes += len(block)
            self._parser.Parse(block, False)
            VALUE_BYTES.check(self._quiet_bytes, self._file)
        self._parser.Parse(b"", True)


def numbers(text: str, count: int | None = None) -> list[float]:
    """Return the numbers of an XML list, which must be `count` if that is given."""
    try:
        found = list(map(float, text.split()))
    except ValueError as error:
        raise limits.DamageError(f"{text.strip()[:60]!r} is not a list of numbers") from error
    if count is not None and len(found) != count:
        raise limits.DamageError(f"{text.strip()[:60]!r} is not {count} numbers")
    return found


def _decoded(blocks: Iterator[bytes]) -> Iterator[bytes] | Iterator[str]:
    """Python decodes a declared encoding, since Expat knows no East Asian one."""
    first = next(blocks, b"")
    declared = re.match(rb"<\?xml[^>]{0,100}encoding\s*=\s*[\"']([\w.-]+)", first)
    if declared is None:
        return chain([first], blocks)
    encoding = declared[1].decode()
    with limits.decoding("its encoding", LookupError):
        b"a".decode(encoding, "replace")
    return codecs.iterdecode(chain([first], blocks), encoding, "replace")


def _refuse_entity(name: str, *_: object) -> None:
    raise EntitiesForbidden(name, None, None, None, None, None)
