"""OpenVINO, imported so that it sends no usage statistics. Other programs' choice is untouched."""

import sys

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # OpenVINO then uses its silent stub.

import openvino  # noqa: E402

__all__ = ["openvino"]
