"""Video, through PyAV. Times are seconds from the start, as a player shows them."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from visword.errors import ImageError, require
from visword.images.document import Canvas, Document, Edges, Place, Span, scaled_size
from visword.images.limits import MAX_PIXELS, MAX_VIDEO_HOURS, check_size
from visword.images.shots import GLANCE_SIDE, Sample, key_frames
from visword.images.tones import Box
from visword.sources.formats import Format

SPAN_SECONDS = 60
SAMPLES_A_SECOND = 5
MOST_BAD_PACKETS = 300  # in a row; a broadcast starts with a few, and players skip them
MISSING_SECONDS, MISSING_SHARE = 1.0, 0.02  # a file that ends earlier than both was cut off

_ORIENTATIONS = {90: 8, 180: 3, 270: 6}  # by degrees anticlockwise

type _Timed = tuple[float, Any]  # a frame and its time


class Frame(Canvas):
    def __init__(self, frame: Any, pixel_aspect: float) -> None:
        self._frame = frame
        self.size = max(1, round(frame.width * pixel_aspect)), frame.height
        self.orientation = _ORIENTATIONS.get(round(frame.rotation) % 360, 1)
        check_size(*self.size)

    def paint(self, box: Box, scale: float, mode: str) -> tuple[Image.Image, Edges]:
        width, height = scaled_size((0, 0, *self.size), min(scale, 1))
        pixels = self._frame.to_ndarray(
            width=width, height=height, format="rgb24", interpolation="BICUBIC", threads=1
        )
        shrunk = (width / self.size[0], height / self.size[1]) * 2
        left, top, right, bottom = np.minimum(
            np.multiply(box, shrunk), (width, height) * 2
        ).tolist()
        return Image.fromarray(pixels), (left, top, right, bottom)


class Video(Document):
    kind = "video"

    def __init__(self, stream: BinaryIO, found: Format) -> None:
        super().__init__()
        self._av = require("av", "video")
        self._stream, self._demuxer = stream, found.reader
        self._open()
        self._start = (self._container.start_time or 0) / self._av.time_base
        self._seconds = (self._container.duration or 0) / self._av.time_base

    def _open(self) -> None:
        """The demuxer is named and no protocol is allowed, so no other file is ever opened."""
        self._cleanup.close()
        self._stream.seek(0)
        try:
            self._container = self._av.open(
                self._stream,
                "r",
                format=self._demuxer,
                container_options={"protocol_whitelist": "none"},
                options={"max_pixels": str(MAX_PIXELS)},
            )
        except self._av.FFmpegError as error:
            raise ImageError("the video is damaged or cut off") from error
        self._cleanup.callback(self._container.close)
        self._video = self._main_stream()
        self._video.cctx.thread_count = 1  # workers take a core each
        self._is_at_start = True

    def at(self, place: Place) -> Canvas:
        if place.page is not None:
            raise ImageError("a video has times, not pages")
        wanted, shown = float(place.time or 0), None
        for time, frame in self._frames_from(wanted):
            if shown is None or time <= wanted:
                shown = frame
            if time >= wanted:
                break
        else:
            if shown is None or wanted > max(self._seconds, time) + MISSING_SECONDS:
                raise ImageError(f"the video has no frame at {wanted:g} s")
        return self._canvas(shown)

    def spans(self) -> list[Span]:
        _check_length(self._seconds)
        starts = range(0, max(1, round(self._seconds) - SPAN_SECONDS // 2), SPAN_SECONDS)
        return [Span(*ends) for ends in itertools.zip_longest(starts, starts[1:])]

    def pictures(self, span: Span) -> Iterator[tuple[Place, Canvas]]:
        stop = math.inf if span.stop is None else span.stop
        frames = itertools.takewhile(lambda timed: timed[0] < stop, self._frames_from(span.start))
        within = (timed for timed in frames if timed[0] >= span.start)
        for sample in key_frames(self._samples(within)):
            yield Place(time=sample.time), self._canvas(sample.frame)

    def _main_stream(self) -> Any:
        is_cover = self._av.stream.Disposition.attached_pic
        videos = [each for each in self._container.streams.video if not each.disposition & is_cover]
        if not videos:
            raise ImageError("the file holds no video")
        if not (known := [each for each in videos if each.cctx]):
            raise ImageError("the video is protected, or its codec is unknown")
        return max(known, key=lambda each: each.cctx.width * each.cctx.height)

    def _canvas(self, frame: Any) -> Canvas:
        return Frame(frame, float(self._video.sample_aspect_ratio or 1))

    def _samples(self, frames: Iterable[_Timed]) -> Iterator[Sample[Any]]:
        """What is on screen at the end of each tick, since that may stay there for long."""
        shrink = functools.partial(
            self._av.video.reformatter.VideoReformatter().reformat,
            width=GLANCE_SIDE,
            height=GLANCE_SIDE,
            format="gray",
            interpolation="AREA",
            threads=1,
        )
        for _, tick in itertools.groupby(frames, lambda timed: int(timed[0] * SAMPLES_A_SECOND)):
            time, frame = functools.reduce(lambda _, later: later, tick)
            yield Sample(time, shrink(frame).to_ndarray().astype(np.int16).ravel(), frame)

    def _frames_from(self, seconds: float) -> Iterator[_Timed]:
        """Frames from one at or before `seconds`. A file with no index seeks only roughly."""
        for lead in (0, 2, 15, 120, math.inf):
            target = max(0, seconds - lead)
            if target:
                self._container.seek(
                    int((self._start + target) / self._video.time_base), stream=self._video
                )
            elif not self._is_at_start:
                self._open()
            self._is_at_start = False
            frames = self._decoded()
            first = next(frames, None)
            if first and (first[0] <= seconds or not target):
                return itertools.chain([first], frames)
            if not target:
                break
        raise ImageError("no frame of the video can be decoded")

    def _decoded(self) -> Iterator[_Timed]:
        bad_packets, time, end = 0, 0.0, 0.0
        for packet in self._container.demux():
            if packet.pts is not None:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not self._video:
                continue
            try:
                frames = packet.decode()
            except self._av.InvalidDataError:
                frames, bad_packets = [], bad_packets + 1
                if bad_packets > MOST_BAD_PACKETS:
                    raise ImageError(f"the video is damaged or protected at {time:g} s") from None
            for frame in frames:
                bad_packets, time = 0, self._time_of(frame, time)
                _check_length(time)
                yield time, frame
        self._check_end(max(end - self._start, time))

    def _time_of(self, frame: Any, last: float) -> float:
        """To the millisecond. AVI numbers its frames in the order of decoding only."""
        stamps = (frame.dts,) if self._demuxer == "avi" else (frame.pts, frame.dts)
        for stamp in stamps:
            if stamp is not None:
                return max(0.0, round(float(stamp * self._video.time_base) - self._start, 3))
        return round(last + 1 / float(self._video.guessed_rate or 25), 3)

    def _check_end(self, end: float) -> None:
        is_declared = self._container.duration_estimation_method == "stream"
        missing = self._seconds - self._start - end
        if is_declared and missing > max(MISSING_SECONDS, MISSING_SHARE * self._seconds):
            raise ImageError(f"the video is cut off after {end:.0f} of {self._seconds:.0f} s")


def _check_length(seconds: float) -> None:
    if seconds > MAX_VIDEO_HOURS * 3600:
        raise ImageError(f"the video is too long: the limit is {MAX_VIDEO_HOURS} hours")
