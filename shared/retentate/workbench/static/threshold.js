// What a threshold would make of an image, from each pixel's depth in percent.

export const OUTSIDE = 255;

/** Returns the count of openings and the share of the specimen that they take. Overlapping pores count as one. */
export function openings(depths, width, percent, [leastAreaPx, deeperPercent]) {
  const [parents, areas, deep] = [[], [], []];
  const root = (run) => {
    while (parents[run] !== run) run = parents[run] = parents[parents[run]];
    return run;
  };
  let [above, specimenPx] = [[], depths.length];
  for (let start = 0; start < depths.length; start += width) {
    const row = [];
    for (let x = 0, first = 0; x < width; x++) {
      if (depths[start + x] === OUTSIDE) specimenPx--;
      else if (depths[start + x] > percent) {
        const [left, run] = [x, parents.length];
        let deepest = depths[start + x];
        while (x + 1 < width && depths[start + x + 1] > percent && depths[start + x + 1] !== OUTSIDE) deepest = Math.max(deepest, depths[start + ++x]);
        parents.push(run), areas.push(x - left + 1), deep.push(deepest > percent + deeperPercent);
        while (above[first]?.right < left - 1) first++;
        for (let n = first; above[n]?.left <= x + 1; n++) {
          const other = root(above[n].run);
          if (other !== run) [parents[other], areas[run], deep[run]] = [run, areas[run] + areas[other], deep[run] || deep[other]];
        }
        row.push({ left, right: x, run });
      }
    }
    above = row;
  }
  const kept = areas.filter((area, run) => parents[run] === run && deep[run] && area >= leastAreaPx);
  return { count: kept.length, porosity: kept.reduce((sum, area) => sum + area, 0) / specimenPx };
}
