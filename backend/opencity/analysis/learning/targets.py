"""The files that `predict` is asked to write."""

from dataclasses import dataclass
from pathlib import Path

from opencity.analysis.columns import check_layer_output
from opencity.analysis.report.files import ReportFiles
from opencity.errors import OpenCityError
from opencity.outputs import PathLike, check_output

_RASTERS = ".tif", ".tiff"


@dataclass(frozen=True)
class Targets:
    layer: Path | None
    raster: Path | None
    model: Path | None
    report: ReportFiles

    @staticmethod
    def checked(
        output: PathLike,
        raster: PathLike | None,
        model: PathLike | None,
        report: PathLike | None,
        html: PathLike | None,
    ) -> "Targets":
        """Fail now if any cannot be written. An `output` that ends in .tif is the raster."""
        only_raster = Path(output).suffix.lower() in _RASTERS
        if only_raster and raster:
            raise OpenCityError(raster, "the output is a raster already", "Name one raster.")
        raster = output if only_raster else raster
        return Targets(
            None if only_raster else check_layer_output(output),
            check_output(raster, _RASTERS) if raster else None,
            check_output(model, [".npz"]) if model else None,
            ReportFiles.checked(report or Path(output).with_suffix(".report.json"), html),
        )
