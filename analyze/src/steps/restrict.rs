//! The steps of a selection: those of the whole trace, with only the selected ops.

use rtl_model::{Link, Trace};

use super::{Extent, Step, Steps};

impl Steps {
    /// `keep` has an entry for each op of the whole trace. `clipped` holds rows of `narrowed`.
    pub(crate) fn restricted(
        &self,
        keep: &[bool],
        narrowed: &Trace,
        clipped: &[(usize, i64)],
    ) -> Self {
        let kept = self.segment_of_op.iter().zip(keep).filter(|(_, keep)| **keep);
        let segment_of_op: Vec<Link> = kept.map(|(&segment, _)| segment).collect();
        let step_of =
            |op: usize| segment_of_op[op].row().and_then(|segment| self.segments[segment].1.row());

        let mut extents = vec![Extent::default(); self.rows.len()];
        for op in narrowed.ops.rows() {
            let Some(step) = step_of(op) else { continue };
            let (extent, start) = (&mut extents[step], narrowed.ops.start[op]);
            extent.first_op = if extent.ops == 0 { op } else { extent.first_op };
            extent.ops += 1;
            extent.busy.add(start, narrowed.ops.end[op]);
        }
        let mut is_cut: Vec<_> =
            self.rows.iter().zip(&extents).map(|(step, extent)| extent.ops < step.ops).collect();
        clipped.iter().filter_map(|&(op, _)| step_of(op)).for_each(|step| is_cut[step] = true);

        let (mut rows, mut places, mut first_ops) = (Vec::new(), Vec::new(), Vec::new());
        for ((step, extent), is_cut) in self.rows.iter().zip(extents).zip(is_cut) {
            places.push(Link::from((extent.ops > 0).then_some(rows.len())));
            if extent.ops > 0 {
                let start_ns = narrowed.ops.start[extent.first_op];
                first_ops.push(extent.first_op);
                rows.push(Step {
                    start_ns,
                    end_ns: extent.busy.end,
                    duration_ns: (extent.busy.end - start_ns).min(step.duration_ns),
                    busy_ns: extent.busy.length,
                    ops: extent.ops,
                    period_ns: step
                        .period_ns
                        .map(|period| (period - (start_ns - step.start_ns)).max(0)),
                    excluded: step.excluded.or(is_cut.then_some("partial")),
                    ..step.clone()
                });
            }
        }
        let relink = |&(phase, step): &(usize, Link)| {
            (phase, step.row().map_or(Link::NONE, |step| places[step]))
        };
        Self {
            rows,
            phase_names: self.phase_names.clone(),
            health: self.health.clone(),
            first_ops,
            segment_of_op: segment_of_op.into(),
            segments: self.segments.iter().map(relink).collect(),
        }
    }
}
