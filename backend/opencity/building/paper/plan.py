"""What is decided once for a cloud's whole area: its cameras, and how far its vertices are thinned."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from opencity.building import estimate
from opencity.building.method import BuildContext
from opencity.building.paper.cameras import CameraRules, Viewpoint, candidates, choose_viewpoints, map_order
from opencity.building.paper.vertices import Vertices
from opencity.cloud.manifest import digest
from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.io.outputs import check_folder, write_text
from opencity.options import packaged
from opencity.views.camera import Camera, Renderer


@dataclass(frozen=True)
class Plan:
    viewpoints: list[Viewpoint]
    plane: float | None
    """It is as in `Vertices`."""
    cut: int


def shared_plan(context: BuildContext, rules: CameraRules, wanted: int, renderer: Renderer) -> Plan:
    """The first process to ask makes the plan. Other workers, and later runs, read it."""
    path = context.folder / f"plan-{digest(context.manifest.area)}.json"
    check_folder(path.parent, path)
    with FileLock(path.with_suffix(".lock")):
        if not (plan := _read(path)):
            plan = _make(context, rules, wanted, renderer)
            write_text(path, json.dumps(asdict(plan)))
    if len(plan.viewpoints) < wanted:
        context.reporter.warn(f"The paper's rules kept only {len(plan.viewpoints):,} of {wanted:,} views.")
    return plan


def _make(context: BuildContext, rules: CameraRules, wanted: int, renderer: Renderer) -> Plan:
    settings = context.manifest.settings
    ground = estimate.ground(context.scene.source, context.area)
    context.reporter.info("Choosing the views.")
    offered = candidates(ground, rules, settings["seed"])
    viewpoints = choose_viewpoints(offered, wanted, rules, renderer, context.map)
    if not viewpoints:
        cause = (
            f"no view passes the paper's rules: at most {rules.most_empty:.0%} empty, "
            f"and nothing within {rules.nearest_metres:g} m"
        )
        raise OpenCityError(context.scene.source.path, cause, "Use a larger source, or the default method.")
    plane = round(float(np.median([it.ground for it in viewpoints])), 2) if settings["flat_grid"] else None
    usual = packaged("paper")["points_for_whole_views" if settings["whole_views"] else "points"]
    cut = Vertices(context.scene, settings["seed"], plane, context.map).cut(
        ground, settings["points"] or usual
    )
    return Plan(sorted(viewpoints, key=lambda it: map_order(it.camera)), plane, cut)


def _read(path: Path) -> Plan | None:
    """Return None for a plan that is missing or damaged: the seed gives the same one again."""
    try:
        content = json.loads(path.read_bytes())
        return Plan(**content | {"viewpoints": [_viewpoint(**it) for it in content["viewpoints"]]})
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _viewpoint(camera: dict, ground: float, sees: dict) -> Viewpoint:
    camera["position"] = tuple(camera["position"])
    return Viewpoint(Camera(**camera), ground, Box(**sees))
