"""Pairs a printed scale bar with its label."""

import re
import unicodedata
from dataclasses import dataclass, replace
from itertools import combinations

import cv2
import numpy as np

from retentate.core.arrays import Pixels
from retentate.data_ingest.domain.images.lettering import Box, Line
from retentate.data_ingest.domain.images.strokes import CONTRAST, Stroke, gaps_px

_TRUSTED_PX = 25  # a shorter bar cannot be measured to 3%
_LABEL = re.compile(
    r"(?<![\d.,])([1-9]\d?[, ]000(?= ?nm)|\d{1,4}(?:[.,]\d{1,2})?) ?(nm|[uμp]m|mm)(?-i:(?![a-z/]))",
    re.IGNORECASE,
)
_OTHER_LENGTH = re.compile(r"(?i)(wd|[hv]?fw|fov|field|width|size|[=~≈])\W*$")
_NM_PER_UNIT = {"nm": 1.0, "mm": 1e6}  # the rest are readings of µm
_ROUND = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)  # the leading digits that a bar's label may have


@dataclass(frozen=True)
class PrintedBar:
    """`length_nm` and `label` are None if no label was read."""

    stroke: Stroke
    length_nm: float | None = None
    label: Box | None = None

    @property
    def pixel_size_nm(self) -> float | None:
        return self.length_nm and self.length_nm / self.stroke.length_px


def printed_bar(
    grey: Pixels, strokes: list[Stroke], lines: list[Line], info_top: int
) -> PrintedBar | None:
    """Returns None if there is no bar, or if there are several that disagree."""
    bars, labels = [], [label for line in lines for label in _labels(line)]
    # Millimetres are most often a working distance.
    for length_nm, box in [label for label in labels if label[0] < 5e5] or labels:
        inked = [s for s in strokes if not s.is_ticks and not _is_paper(grey, s, box)]
        line = _stroke_for(box, inked, in_info_bar=box[3] > info_top)
        if stroke := _ticks_for(box, strokes, line) or line:
            bars.append(PrintedBar(stroke, length_nm, box))
    if bars:
        sizes = [bar.pixel_size_nm or 0 for bar in bars]
        is_sure = max(sizes) < 1.03 * min(sizes) and bars[0].stroke.length_px >= _TRUSTED_PX
        return bars[0] if is_sure else None
    # With no label to vouch for it, a bar must be longer and thinner than a pore or a grain.
    least_px = max(0.04 * grey.shape[1], _TRUSTED_PX)
    plain = [s for s in strokes if s.length_px > max(least_px, 4 * (s.bottom - s.top))]
    plain = [s for s in plain if not _is_in_writing(s, lines)]
    plain = [s for s in plain if s.is_ticks] or [s for s in plain if s.top >= info_top] or plain
    return PrintedBar(plain[0]) if len(plain) == 1 else None


def may_hold_bar(strokes: list[Stroke]) -> bool:
    """Whether a label could make a bar of them: one is long enough, or two are halves of one line."""
    return any(stroke.length_px >= _TRUSTED_PX for stroke in strokes) or any(
        gaps_px(one.box, other.box)[1] <= 2 and _are_halves(one, other)
        for one, other in combinations(strokes, 2)
    )


def _are_halves(one: Stroke, other: Stroke) -> bool:
    return 0.8 < one.length_px / other.length_px < 1.25


def _is_in_writing(stroke: Stroke, lines: list[Line]) -> bool:
    """Whether it is part of a large letter or a logo. A bar itself may be read as H, I, T or l."""
    left, top, right, bottom = stroke.box
    words = [line.box for line in lines if re.fullmatch(r"\D*(?![HITl])[A-Za-z]\D*", line.text)]
    return any(a <= left and right <= c and b < bottom and top < d for a, b, c, d in words)


def _is_paper(grey: Pixels, stroke: Stroke, label: Box) -> bool:
    """The margin of the box that a label is printed on can look like a bar."""
    if gaps_px(stroke.box, label) != (0, 0):
        return False
    own, around = (grey[top:bottom, left:right] for left, top, right, bottom in (stroke.box, label))
    margin = len(around) // 6  # the reader pads its boxes
    around = around[margin : len(around) - margin, margin : around.shape[1] - margin]
    return bool((np.abs(around - np.median(own)) < CONTRAST).sum() > 0.45 * around.size)


def _labels(line: Line) -> list[tuple[float, Box]]:
    text, found = unicodedata.normalize("NFKC", line.text), []
    text = re.sub(r"(?<=\d)[oO]+|(?<=\d\.)[oOD]+", lambda zeros: "0" * len(zeros[0]), text)
    for match in _LABEL.finditer(text):
        number = float(re.sub(r"[, ](?=000)", "", match[1]).replace(",", "."))
        length_nm = number * _NM_PER_UNIT.get(match[2].lower(), 1e3)
        is_round = float(f"{number:e}".partition("e")[0]) in _ROUND and not re.match(
            r"0\d", match[1]
        )
        before = text[: match.start()]
        # Hitachi prints the working distance after the voltage, with no name.
        is_other = _OTHER_LENGTH.search(before) or (length_nm > 1e6 and re.search(r"kV ?$", before))
        if is_round and length_nm <= 5e6 and not is_other:
            found.append((length_nm, line.part(*match.span())))
    return found


def _ticks_for(label: Box, strokes: list[Stroke], line: Stroke | None) -> Stroke | None:
    """The label gives the length of the whole row, and lies by its middle or its right end."""
    reach_px = label[3] - label[1]
    if line and line.length_px > 0.7 * (label[2] - label[0]):  # an author's own bar may be nearer
        reach_px = min(reach_px, sum(gaps_px(line.box, label)))
    for ticks in strokes:
        across, down = gaps_px(ticks.box, label)
        is_beside = down <= reach_px and 2 * label[2] > ticks.left + ticks.right
        if ticks.is_ticks and is_beside and not across:
            return ticks
    return None


def _stroke_for(label: Box, strokes: list[Stroke], *, in_info_bar: bool) -> Stroke | None:
    left, top, right, bottom = label
    height, middle = bottom - top, (top + bottom) / 2
    level = [s for s in strokes if abs((s.top + s.bottom) / 2 - middle) < 0.4 * height]
    before = [s for s in level if s.left < left - height and abs(s.right - left) < 1.5 * height]
    after = [s for s in level if s.right > right + height and abs(s.left - right) < 1.5 * height]
    if before and after:  # the label breaks the line
        whole = replace(before[0], right=after[0].right)
        return whole if _are_halves(before[0], after[0]) else None
    near = []
    for stroke in strokes:
        across, down = gaps_px(stroke.box, label)
        is_letter = not down and not across and stroke.length_px < 0.45 * (right - left)
        is_half = (
            stroke.ticked_ends == 1 and stroke in before + after
        )  # the rest has been cropped off
        is_box = not down and not across and stroke.bottom - stroke.top > 0.8 * height
        if is_letter or is_half or is_box or stroke.length_px < 0.8 * height:
            continue
        if (not across and down < 1.5 * height) or (
            not down and across < height * (12 if in_info_bar else 2 * (stroke in level))
        ):
            near.append(((down + across / 8) / height, stroke))
    near.sort(key=lambda entry: entry[0])
    rivals = [s.length_px for gap, s in near if gap < near[0][0] + 0.3]
    return near[0][1] if near and max(rivals) < 1.03 * min(rivals) else None


def picture_of(grey: Pixels, bar: PrintedBar) -> bytes:
    """A JPEG of the bar and its label, with a mark at each end that was measured."""
    boxes = np.array([bar.stroke.box, bar.label or bar.stroke.box])
    left, top = np.maximum(boxes[:, :2].min(axis=0) - 16, 0)
    right, bottom = boxes[:, 2:].max(axis=0) + 16
    shown = cv2.cvtColor(grey[top:bottom, left:right], cv2.COLOR_GRAY2BGR)
    for end in (bar.stroke.left, bar.stroke.right):
        x = round(end - 0.5 - left)
        cv2.line(
            shown, (x, bar.stroke.top - top - 10), (x, bar.stroke.bottom - top + 10), (0, 159, 230)
        )
    return cv2.imencode(".jpg", shown, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
