"""Searches frames for trained models, as pm2dmatch does."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, image_of
from ._camera import LUMA, CameraFrame, Converter, Format, Mix, as_camera_frame, mix_of_channel
from ._inspection import Inspector
from ._kernels import ffi, lib
from ._library import CData, Error, Pool, call, create, doubt, point, prefixed, text_of
from ._matches import Explanation, Match, Matches, World, matches_of
from ._search import ENUMS, Search
from ._trained import Trained

# A model's name, and the model.
Entry = tuple[str, Trained]
Layout = tuple[bytes, int, int]

ROWS = ffi.typeof("ReticlePythonMatch[]")
# The number of recent settings and frame sizes whose matchers are kept.
N_CACHED = 8
# The settings that may be given as lists.
SEQUENCES = frozenset({"region", "gauges"})


@dataclass(slots=True, eq=False)
class _Group:
    """The models that share a mix of colours, and so a grey frame and a ReticlePm2dMatcher."""

    mix: Mix
    entries: list[int] = field(default_factory=list)
    trained: list[Trained] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    targets: CData = None
    matcher: CData = None
    criteria: CData = None
    options: CData = None
    grey: Array | None = None
    inspectors: list[Inspector] = field(default_factory=list)


class _Engine:
    """The matchers for frames of one layout. Only one thread at a time may use it."""

    def __init__(self, entries: Sequence[Entry], searches: list[Search], layout: Layout) -> None:
        self.entries, self.size = entries, layout[1:]
        self.converter = Converter(layout)
        self.result = ffi.new("ReticlePm2dResult *")
        self.searches: list[Search] = []
        self.view = None
        if calibration := searches[0].calibration:
            self.view = create(
                lib.reticle_top_view_new, lib.reticle_top_view_free, calibration._handle, *self.size
            )
        groups: dict[Mix, _Group] = {}
        for index, ((name, trained), search) in enumerate(zip(entries, searches, strict=True)):
            mix = self._mix_for(trained, search)
            group = groups.setdefault(mix, _Group(mix))
            group.entries.append(index)
            group.names.append(name)
            group.trained.append(self._adapt(name, trained, mix))
        self.groups = list(groups.values())
        for group in self.groups:
            self._make_matcher(group, searches)

    def _mix_for(self, trained: Trained, search: Search) -> Mix:
        if not self.converter.has_colour:
            return LUMA
        is_auto = search.channel == lib.RETICLE_CHANNEL_AUTO
        return trained.mix if is_auto else mix_of_channel(search.channel)

    def _adapt(self, name: str, trained: Trained, mix: Mix) -> Trained:
        """Return the model as it looks in this mix, and through the calibration."""
        if self.view:
            if not lib.reticle_pm2d_trainer_has_place(trained.trainer, self.view):
                doubt(
                    f'model "{name}" may have the wrong size and shape on the plane: its picture '
                    "is taken to come from the frame's centre. Give a whole frame with rect"
                )
            try:
                return trained.rectified(mix, self.view)
            except Error as error:
                raise prefixed(error, f'model "{name}" through the calibration') from None
        try:
            return trained.in_mix(mix)
        except Error as error:
            # A monochrome camera weighs colours in its own way, so it may still show the edges.
            doubt(
                f'model "{name}" may be missed: it was trained on a mix of colours that these '
                'frames are not searched in. Give it colour frames and channel="auto", or train '
                f"it on such a frame. In their channel: {error}"
            )
            return trained

    def _make_matcher(self, group: _Group, searches: list[Search]) -> None:
        pairs = zip(group.trained, group.entries, strict=True)
        targets = [(trained.model, searches[entry].range[0]) for trained, entry in pairs]
        handle = call(lib.reticle_pm2d_matcher_new, targets, len(targets))
        # The destructor holds the models and the view, which must outlive the matcher.
        free, kept = lib.reticle_pm2d_matcher_free, (group.trained, self.view)
        group.matcher = ffi.gc(handle, lambda it, _=kept: free(it))
        origins = [(each.pixel_aspect, each.rectification[0]) for each in group.trained]
        group.targets = ffi.new("ReticlePythonTarget[]", origins)
        if self.view:
            lib.reticle_pm2d_matcher_set_top_view(group.matcher, self.view)

    def configure(self, searches: list[Search]) -> None:
        """Take over the settings that need no new matcher."""
        for group in self.groups:
            own = [searches[entry] for entry in group.entries]
            group.criteria = ffi.new("ReticlePm2dCriteria[]", [each.criteria[0] for each in own])
            group.options = ffi.new("ReticlePm2dOptions *", own[0].options[0])
            group.options.criteria = group.criteria
            for target, search in enumerate(own):
                call(lib.reticle_pm2d_matcher_set_fit_settings, group.matcher, target, search.fit)
            if searches[0].inspect:
                self._configure_inspectors(group, searches[0])
        for (name, trained), search in zip(self.entries, searches, strict=True):
            label, target = name.encode(errors="replace"), search.target(trained.model)
            try:
                check = lib.reticle_pm2d_target_check_frame
                call(check, target, label, search.criteria.region, *self.size, 1)
            except Error as error:
                doubt(str(error))
        self.searches = searches

    def _configure_inspectors(self, group: _Group, search: Search) -> None:
        for index, (name, trained) in enumerate(zip(group.names, group.trained, strict=True)):
            gauges = [gauge for gauge in search.gauges if gauge.model in (None, name)]
            try:
                if index == len(group.inspectors):
                    group.inspectors.append(Inspector(trained.trainer, self.view))
                group.inspectors[index].configure(search.tolerances, gauges)
            except Error as error:
                raise prefixed(error, f'model "{name}"') from None

    def _grey(self, group: _Group, frame: CameraFrame) -> Array:
        if not self.converter.has_colour:
            return frame.planes[0]
        if group.grey is None:
            group.grey = self.converter.new_grey(frame)
        return self.converter.convert(frame, group.mix, group.grey, self.searches[0].n_threads)

    def _pyramid(self, grey: CData) -> CData:
        """Return NULL, or an empty pyramid that carries `min_contrast`."""
        if not self.searches[0].spread.min_contrast:
            return ffi.NULL
        pyramid = ffi.new("ReticlePm2dPyramid *")
        call(lib.reticle_pm2d_pyramid_init, pyramid, grey, self.searches[0].spread[0])
        return pyramid

    def _describe(self, group: _Group, found: CData, details: CData, count: int) -> list[Match]:
        rows = ffi.new(ROWS, count)
        lib.reticle_python_list_matches(
            found, details, count, self.converter.handle, group.targets, rows
        )
        matches = matches_of(rows, group.names)
        for i, match in enumerate(matches if self.view else ()):
            place = details[i].world
            match.world = World(place.x, place.y, lib.reticle_pm2d_round_angle(place.angle))
        return matches

    def _select(self, found: list[tuple[Match, _Group, CData]]) -> list[Match]:
        """Do across the groups what a matcher does for its own models."""
        kept: list[tuple[Match, _Group, CData]] = []
        for match, group, pose in sorted(found, key=lambda each: -each[2].score):
            if group.criteria[pose.model].max_overlap >= 1 or not any(
                other is not group and lib.reticle_pm2d_is_same_part(better, pose)
                for _, other, better in kept
            ):
                kept.append((match, group, pose))
        return [match for match, *_ in kept[: self.searches[0].options.max_matches or None]]

    def _search(self, group: _Group, frame: CameraFrame, into: Matches) -> list[Match]:
        """Return one group's matches, and note in `into` if a limit was reached."""
        result, grey = self.result, image_of(self._grey(group, frame))
        pyramid, n_threads = self._pyramid(grey), self.searches[0].n_threads
        find = lib.reticle_pm2d_matcher_find
        call(find, group.matcher, grey, pyramid, group.options, result, n_threads)
        if result.timed_out:
            into.timed_out = True
        if result.over_budget:
            into.work_limited = True
        details = lib.reticle_pm2d_matcher_details(group.matcher)
        matches = self._describe(group, result.matches, details, result.n_matches)
        for i, match in enumerate(matches if self.searches[0].inspect else ()):
            inspector = group.inspectors[result.matches[i].model]
            match.inspection = inspector.inspect(grey, details[i].top_view_transform, match.scale)
        return matches

    def find(self, frame: CameraFrame) -> Matches:
        matches = Matches()
        if len(self.groups) == 1:
            matches += self._search(self.groups[0], frame, matches)
            return matches
        timeout, start, found = self.searches[0].options.timeout, time.monotonic_ns(), []
        for index, group in enumerate(self.groups):
            if timeout:
                # Each group gets an equal share of the time that is left.
                left = timeout - (time.monotonic_ns() - start)
                group.options.timeout = max(left // (len(self.groups) - index), 1)
            own = self._search(group, frame, matches)
            found += [(match, group, self.result.matches + i) for i, match in enumerate(own)]
        matches += self._select(found)
        return matches

    def _explain_group(self, group: _Group, frame: CameraFrame, x: float, y: float) -> CData:
        grey, first = image_of(self._grey(group, frame)), self.searches[0]
        group.options.timeout = first.options.timeout
        return create(
            *(lib.reticle_pm2d_explain, lib.reticle_pm2d_explanation_free, group.matcher),
            *(grey, self._pyramid(grey), group.options, x, y, first.n_threads),
        )

    def explain(self, frame: CameraFrame, x: float, y: float) -> Explanation:
        call(lib.reticle_pm2d_explain_check, x, y, *self.size)
        group, best = max(
            ((group, self._explain_group(group, frame, x, y)) for group in self.groups),
            key=lambda pair: float(lib.reticle_pm2d_explanation_merit(pair[1])),
        )
        match = None
        if pose := lib.reticle_pm2d_explanation_match(best):
            details = ffi.new("ReticlePm2dDetails *")
            details.transform = ffi.unpack(lib.reticle_pm2d_explanation_transform(best), 9)
            details.growth = lib.reticle_pm2d_explanation_growth(best)
            details.margin = lib.reticle_pm2d_explanation_margin(best)
            (match,) = self._describe(group, pose, details, 1)
        stage = lib.reticle_pm2d_loss_name(lib.reticle_pm2d_explanation_lost_at(best))
        return Explanation(
            x=x,
            y=y,
            lost_at=text_of(stage) if stage else None,
            reason=text_of(lib.reticle_pm2d_explanation_reason(best)),
            advice=_advice_of(best),
            other_matches=lib.reticle_pm2d_explanation_other_matches(best),
            doubtful=lib.reticle_pm2d_explanation_is_doubtful(best),
            match=match,
        )


def _advice_of(explanation: CData) -> dict[str, Any]:
    advice: dict[str, Any] = {}
    values = ffi.new("double[4]")
    while text := lib.reticle_pm2d_explanation_advice(explanation, len(advice), values):
        name = text_of(text).replace("-", "_")
        if name in ENUMS:
            advice[name] = next(key for key, value in ENUMS[name].items() if value == values[0])
        elif name == "region":
            advice[name] = [int(value) for value in values]
        elif name in ("max_matches", "coarse_angle_factor", "timeout"):
            advice[name] = int(values[0])
        else:
            advice[name] = values[0]
    return advice


def _hashable(settings: Mapping[str, Any]) -> tuple[tuple[str, Any], ...]:
    return tuple(
        (name, tuple(value) if isinstance(value, (list, np.ndarray)) else value)
        for name, value in settings.items()
    )


def _plan_search(
    entries: Sequence[Entry],
    defaults: Mapping[str, Any],
    engines_for: Callable[..., Pool[_Engine]],
    settings: tuple[tuple[str, Any], ...],
    layout: Layout | None,
) -> tuple[list[Search], Pool[_Engine]]:
    """Return each model's checked settings, and the engines that suit them."""
    searches = []
    for name, trained in entries:
        try:
            searches.append(
                Search({**trained.settings, **defaults, **dict(settings)}, trained.model)
            )
        except Error as error:
            raise prefixed(error, f'model "{name}"') if len(entries) > 1 else error from None
    for gauge in searches[0].gauges:
        if gauge.model not in (None, *(name for name, _ in entries)):
            raise Error(
                f'gauge "{gauge.name}" is for the model "{gauge.model}", which is not searched for'
            )
    return searches, engines_for(layout, *(search.plan() for search in searches))


class Finder:
    """Finds a list of models with any settings. Any number of threads may share it.

    Making a matcher takes longer than a search, so those of the last few ranges and frame sizes are
    kept.
    """

    def __init__(self, entries: Sequence[Entry], defaults: Mapping[str, Any]) -> None:
        self._entries = entries
        engines_for = functools.lru_cache(N_CACHED)(lambda *_: Pool[_Engine]())
        plan = functools.partial(_plan_search, entries, dict(_hashable(defaults)), engines_for)
        self._plan = functools.lru_cache(N_CACHED)(plan)
        plan((), None)

    def _take(
        self, frame: CameraFrame, settings: Mapping[str, Any]
    ) -> tuple[_Engine, Pool[_Engine]]:
        pairs = tuple(settings.items()) if SEQUENCES.isdisjoint(settings) else _hashable(settings)
        searches, pool = self._plan(pairs, frame.layout)
        engine = pool.take() or _Engine(self._entries, searches, frame.layout)
        if engine.searches is not searches:
            engine.configure(searches)
        return engine, pool

    def find(self, array: ArrayLike, format: Format, settings: Mapping[str, Any]) -> Matches:
        frame = as_camera_frame("frame", array, format)
        engine, pool = self._take(frame, settings)
        matches, inspects = engine.find(frame), engine.searches[0].inspect
        pool.put_back(engine)
        if matches.timed_out or matches.work_limited:
            limit = "timeout" if matches.timed_out else "work_limit"
            doubt(f"the search ended at its {limit}, so the frame may have more parts")
        if inspects and any(each.inspection and each.inspection.inspected < 1 for each in matches):
            doubt(
                "a part reaches outside the frame, so it is not wholly inspected and does not "
                "pass; its inspection's `inspected` tells such parts"
            )
        return matches

    def explain(
        self, array: ArrayLike, at: Sequence[float], format: Format, settings: Mapping[str, Any]
    ) -> Explanation:
        frame, (x, y) = as_camera_frame("frame", array, format), point("at", at)
        engine, pool = self._take(frame, settings)
        if engine.view:
            raise Error("explain() takes no calibration; use `reticle match --explain` for that")
        explanation = engine.explain(frame, x, y)
        pool.put_back(engine)
        if explanation.doubtful:
            doubt(f"the best pose at ({x:.0f}, {y:.0f}) is so weak that it may be no part at all")
        return explanation
