"""Scene layers, written from Esri's specification and with none of the reader's code."""

import gzip
import json
import struct
import zipfile
from dataclasses import dataclass, field

import DracoPy
import numpy as np
from pyproj import Transformer
from scipy.spatial.transform import Rotation

ATTRIBUTES = {
    "position": ("Float32", "<f4", 3),
    "normal": ("Float32", "<f4", 3),
    "uv0": ("Float32", "<f4", 2),
    "color": ("UInt8", "u1", 4),
    "uvRegion": ("UInt16", "<u2", 4),
}
IMAGES = {"jpg": ("0", ".jpg"), "png": ("0", ".bin"), "dds": ("0_0_1", ".bin.dds.gz"), "ktx2": ("1", ".ktx2")}
TO_EARTH = Transformer.from_crs(4979, 4978, always_xy=True)


@dataclass
class Node:
    """`vertices` are in the layer's coordinates. A node without them only groups its children."""

    vertices: np.ndarray | None = None
    faces: np.ndarray | None = None
    uv: np.ndarray | None = None
    images: dict = field(default_factory=dict)
    """It holds the image's bytes by format."""
    colours: np.ndarray | None = None
    regions: np.ndarray | None = None
    factor: tuple = (1, 1, 1)
    alpha: bool = False
    error: float = 1
    """Viewers change to the children where a pixel is smaller than this, in the unit of the volumes."""
    children: list = field(default_factory=list)

    def points(self):
        own = [] if self.vertices is None else [self.vertices]
        return np.concatenate([*own, *(child.points() for child in self.children)])


class Layer:
    """`resources` holds each one's suffix in a package and its content, and is open to changes."""

    def __init__(self, root, version="1.8", wkid=4326, kind="IntegratedMesh", plain=True, **more):
        self.version = version
        self.is_global = wkid == 4326
        self.plain = plain
        self.nodes = [root]
        for node in self.nodes:
            self.nodes += node.children
        self.numbers = {id(node): number for number, node in enumerate(self.nodes)}
        self.volumes = [self._volume(node.points()) for node in self.nodes]
        self.json = {
            "id": 0,
            "layerType": kind,
            "spatialReference": {"wkid": wkid},
            "store": {
                "version": version,
                "rootNode": "./nodes/root",
                "defaultGeometrySchema": self._schema(),
            },
            **more,
        }
        self.resources = {}
        if version == "1.6":
            for number, node in enumerate(self.nodes):
                self._add_document(number, node)
        else:
            self._add_pages(per_page=4 if len(self.nodes) < 100 else 64)

    def files(self, packaged=True):
        """The content by name: in a package, or else as a saved service has it."""
        found = {}
        for name, (suffix, content) in {"": ("3dSceneLayer.json.gz", self.json), **self.resources}.items():
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            if packaged:
                found[name + suffix] = gzip.compress(data, 1, mtime=0) if suffix.endswith(".gz") else data
            else:
                found[f"{name}/index.{suffix.removesuffix('.gz').rpartition('.')[2]}".lstrip("/")] = data
        return found

    def slpk(self, path, prefix=""):
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "a") as archive:
            for name, content in self.files().items():
                archive.writestr(prefix + name, content)
        return path

    def folder(self, path, packaged=True):
        for name, content in self.files(packaged).items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
        return path

    def routes(self, service="/city/SceneServer"):
        """What a server answers, by path. Like ArcGIS, it sends what a package has gzipped as such."""
        packed = self.files()
        routes = {service: (200, {}, json.dumps({"layers": [self.json]}).encode())}
        for name, (suffix, _) in {"": ("3dSceneLayer.json.gz", None), **self.resources}.items():
            headers = {"Content-Encoding": "gzip"} if suffix.endswith(".gz") else {}
            routes[f"{service}/layers/0/{name}".rstrip("/")] = 200, headers, packed[name + suffix]
        return routes

    def _volume(self, points):
        """A level box. That of a global layer is in metres, and turned in earth-centred space."""
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        offsets = points - centre
        turn = Rotation.identity()
        if self.is_global:
            turn = Rotation.from_euler("ZX", [90 + centre[0], 90 - centre[1]], degrees=True)
            offsets = turn.inv().apply(
                np.column_stack(TO_EARTH.transform(*points.T)) - TO_EARTH.transform(*centre)
            )
        halves = np.abs(offsets).max(axis=0)
        return {"center": centre.tolist(), "halfSize": halves.tolist(), "quaternion": turn.as_quat().tolist()}

    def _pixels(self, number):
        return 2 * np.linalg.norm(self.volumes[number]["halfSize"]) / self.nodes[number].error

    def _schema(self):
        attributes = {
            name.replace("uvRegion", "region"): {"valueType": kind, "valuesPerElement": width}
            for name, (kind, _, width) in ATTRIBUTES.items()
        }
        return {
            "header": [{"property": name, "type": "UInt32"} for name in ("vertexCount", "featureCount")],
            "topology": "PerAttributeArray",
            "ordering": list(attributes),
            "vertexAttributes": attributes,
            "featureAttributeOrder": ["id", "faceRange"],
            "featureAttributes": {
                "id": {"valueType": "UInt64", "valuesPerElement": 1},
                "faceRange": {"valueType": "UInt32", "valuesPerElement": 2},
            },
        }

    def _add_images(self, name, node):
        for format, content in node.images.items():
            self.resources[f"nodes/{name}/textures/{IMAGES[format][0]}"] = IMAGES[format][1], content

    def _add_document(self, number, node):
        name = str(number or "root")
        volume = self.volumes[number]
        # The sphere's centre is not the box's, and it is the one that positions count from.
        sphere = [*np.add(volume["center"], [0, 0, 1]), np.linalg.norm(volume["halfSize"]) + 1]
        below = [self.numbers[id(child)] for child in node.children]
        document = {
            "id": name,
            "mbs": sphere,
            **({"obb": volume} if number % 2 else {}),
            "lodSelection": [{"metricType": "maxScreenThreshold", "maxError": self._pixels(number)}],
            "children": [{"id": str(child), "href": f"../{child}"} for child in below],
        }
        self.resources[f"nodes/{name}"] = "/3dNodeIndexDocument.json.gz", document
        if node.vertices is None:
            return
        self._add_images(name, node)
        self.resources[f"nodes/{name}/geometries/0"] = ".bin.gz", plain_buffer(node, sphere[:3])
        document["geometryData"] = [{"href": "./geometries/0"}]
        document["textureData"] = [{"href": f"./textures/{IMAGES[format][0]}"} for format in node.images]
        document["sharedResource"] = {"href": "./shared"}
        material = {"diffuse": node.factor, "vertexColors": True, "vertexRegions": node.regions is not None}
        shared = {
            "materialDefinitions": {"Mat": {"params": material}},
            "textureDefinitions": {
                "1": {"wrap": ["none", "none"], "channels": "rgba" if node.alpha else "rgb"}
            },
        }
        self.resources[f"nodes/{name}/shared"] = "/sharedResource.json.gz", shared

    def _add_pages(self, per_page):
        self.json["nodePages"] = {"nodesPerPage": per_page, "lodSelectionMetricType": "maxScreenThresholdSQ"}
        rows = []
        for number, node in enumerate(self.nodes):
            row = {
                "index": number,
                "obb": self.volumes[number],
                "lodThreshold": np.pi / 4 * self._pixels(number) ** 2,
            }
            row["children"] = [self.numbers[id(child)] for child in node.children]
            if node.vertices is not None:
                row["mesh"] = self._mesh(number, node)
            rows.append(row)
        for start in range(0, len(rows), per_page):
            self.resources[f"nodepages/{start // per_page}"] = (
                ".json.gz",
                {"nodes": rows[start : start + per_page]},
            )

    def _mesh(self, number, node):
        """As in ArcGIS, a node's resources have another number than the node."""
        resource = number + 100
        centre = self.volumes[number]["center"]
        names = [name for name in ATTRIBUTES if name != "uvRegion" or node.regions is not None]
        buffers = [
            {"offset": 8}
            | {name: {"type": ATTRIBUTES[name][0], "component": ATTRIBUTES[name][2]} for name in names}
        ]
        if self.plain:
            self.resources[f"nodes/{resource}/geometries/0"] = ".bin.gz", plain_buffer(node, centre)
        if self.version == "1.8":
            buffers.append({"compressedAttributes": {"encoding": "draco", "attributes": ["position", "uv0"]}})
            self.resources[f"nodes/{resource}/geometries/1"] = (
                ".bin.gz",
                draco_buffer(node, centre, self.is_global),
            )
        self._add_images(resource, node)
        metallic = {"baseColorFactor": [*node.factor, 1]}
        if node.images:
            formats = [{"name": IMAGES[format][0], "format": format} for format in node.images]
            texture_set = self._defined("textureSetDefinitions", {"formats": formats})
            metallic["baseColorTexture"] = {"textureSetDefinitionId": texture_set}
        material = {"pbrMetallicRoughness": metallic, "alphaMode": "mask" if node.alpha else "opaque"}
        return {
            "material": {"definition": self._defined("materialDefinitions", material), "resource": resource},
            "geometry": {
                "definition": self._defined("geometryDefinitions", {"geometryBuffers": buffers}),
                "resource": resource,
                "vertexCount": node.faces.size,
            },
        }

    def _defined(self, name, definition):
        known = self.json.setdefault(name, [])
        if definition not in known:
            known.append(definition)
        return known.index(definition)


def _arrays(node, centre):
    count = len(node.vertices)
    colours = np.full((count, 4), 255)
    colours[:, :3] = 255 if node.colours is None else node.colours
    arrays = {
        "position": node.vertices - centre,
        "normal": np.zeros((count, 3)),
        "uv0": np.zeros((count, 2)) if node.uv is None else node.uv,
        "color": colours,
    }
    if node.regions is not None:
        arrays["uvRegion"] = np.round(node.regions * 65535)
    return {name: values.astype(ATTRIBUTES[name][1]) for name, values in arrays.items()}


def plain_buffer(node, centre):
    body = b"".join(values[node.faces.ravel()].tobytes() for values in _arrays(node, centre).values())
    return struct.pack("<2I", node.faces.size, 1) + body + struct.pack("<Q2I", 7, 0, len(node.faces) - 1)


def draco_buffer(node, centre, is_global):
    """Degrees are scaled to about metres before they are quantised, and the metadata says by how much."""
    arrays = _arrays(node, centre)
    scale = np.array([1.4e-5, 0.9e-5, 1] if is_global else [1, 1, 1])
    packed = DracoPy.encode(
        arrays["position"] / scale,
        node.faces,
        quantization_bits=16,
        colors=arrays["color"],
        tex_coord=arrays["uv0"].astype(float),
        generic_attributes={9: arrays["uvRegion"]} if "uvRegion" in arrays else None,
    )
    (position,) = (
        each["unique_id"] for each in DracoPy.decode(packed).attributes if each["attribute_type"] == 0
    )
    described = {position: {"i3s-feature-ids": bytes(200)}}
    if is_global:
        described[position] |= {"i3s-scale_x": scale[0].tobytes(), "i3s-scale_y": scale[1].tobytes()}
    if "uvRegion" in arrays:
        described[9] = {"i3s-attribute-type": b"uv-region"}
    metadata = bytes([len(described)])
    for attribute, entries in described.items():
        metadata += bytes([attribute, len(entries)])
        for key, value in entries.items():
            length = [len(value)] if len(value) < 128 else [len(value) % 128 + 128, len(value) // 128]
            metadata += bytes([len(key), *key.encode(), *length]) + value
        metadata += b"\0"
    return packed[:9] + struct.pack("<H", 0x8000) + metadata + b"\0\0" + packed[11:]
