//! Resampling without sorting again.
//!
//! The rows are put once in class order, and by score within each class. A resample only says how
//! often each row was drawn, so its table is two running sums, read at the original table's counts.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::cohort::Cohort;
use crate::count::{ClassCounts, Count};
use crate::error::Result;
use crate::metrics::area::{Area, compute_partial_roc_auc};
use crate::metrics::rule::Rule;
use crate::runtime::buffer::Buffer;
use crate::runtime::parallel;
use crate::table::count_columns::CountColumns;
use crate::tuning::Tuning;

/// Up to this many units, 32 random bits pick one with a relative bias under 2^-12.
const MAX_UNITS_FOR_32_BITS: usize = 1 << 20;

/// The flagged rows of a resample, and its class totals.
#[derive(Clone, Copy, Debug, Default)]
pub struct ResampleCounts {
    /// The flagged positives and negatives.
    pub flagged: ClassCounts<f64>,
    /// All of them.
    pub total: ClassCounts<f64>,
}

impl ResampleCounts {
    fn from_counts<C: Count>(flagged: ClassCounts<C>, total: ClassCounts<C>) -> Self {
        Self {
            flagged: flagged.cast(),
            total: total.cast(),
        }
    }
}

/// What a rule chose on a resample.
#[derive(Clone, Copy, Debug, Default)]
pub struct ResampleSelection {
    /// The number of the cut, if any meets the rule.
    pub cut: Option<usize>,
    /// That cut applied to the rows that were not drawn.
    pub left_out: ResampleCounts,
}

/// Something to measure on each resample.
trait Statistic: Sync {
    type Value: Clone + Default + Send;

    /// `left_out` gives the counts at one of the table's rows among the rows that were not drawn.
    fn compute<C: Count>(
        &self,
        table: CountColumns<C>,
        left_out: impl Fn(usize) -> ClassCounts<C>,
        tuning: &Tuning,
    ) -> Result<Self::Value>;
}

impl Statistic for Area {
    type Value = f64;

    fn compute<C: Count>(
        &self,
        table: CountColumns<C>,
        _: impl Fn(usize) -> ClassCounts<C>,
        tuning: &Tuning,
    ) -> Result<f64> {
        Area::compute(*self, table, tuning)
    }
}

struct PartialRoc {
    max_fpr: f64,
}

impl Statistic for PartialRoc {
    type Value = f64;

    fn compute<C: Count>(
        &self,
        table: CountColumns<C>,
        _: impl Fn(usize) -> ClassCounts<C>,
        tuning: &Tuning,
    ) -> Result<f64> {
        compute_partial_roc_auc(table, self.max_fpr, tuning)
    }
}

struct SecondCut;

impl Statistic for SecondCut {
    type Value = ResampleCounts;

    fn compute<C: Count>(
        &self,
        table: CountColumns<C>,
        _: impl Fn(usize) -> ClassCounts<C>,
        _: &Tuning,
    ) -> Result<ResampleCounts> {
        Ok(ResampleCounts::from_counts(table.get(1), table.total()))
    }
}

impl Statistic for Rule {
    type Value = ResampleSelection;

    fn compute<C: Count>(
        &self,
        table: CountColumns<C>,
        left_out: impl Fn(usize) -> ClassCounts<C>,
        _: &Tuning,
    ) -> Result<ResampleSelection> {
        let cut = self.find_best(table, table.total())?.first().copied();
        let counted = |cut| ResampleCounts::from_counts(left_out(cut), left_out(table.len() - 1));
        Ok(ResampleSelection {
            cut,
            left_out: cut.map(counted).unwrap_or_default(),
        })
    }
}

/// Rows ready to be resampled: positives first, each class by falling score.
pub struct Resampler {
    positives: usize,
    rows: usize,
    weights: Option<Buffer<f64>>,
    /// Each row's unit, if the units are clusters. They are numbered stratum by stratum.
    units: Option<Buffer<u32>>,
    /// How many units each stratum has. Each is drawn from separately.
    strata: Vec<usize>,
}

impl Resampler {
    /// `ranks` gives each row's index in `cuts`, the unweighted table. If `stratified`, every
    /// resample has as many positive units, negative ones and mixed ones as the cohort. If not,
    /// those numbers are left to chance, and a resample that lacks a class is drawn again.
    pub fn new(
        cohort: Cohort,
        ranks: &[u32],
        cuts: CountColumns<i64>,
        stratified: bool,
    ) -> Result<Self> {
        let mut resampler = Self::new_stratified(cohort, ranks, cuts)?;
        if !stratified {
            resampler.strata = vec![resampler.strata.iter().sum()];
        }
        Ok(resampler)
    }

    fn new_stratified(cohort: Cohort, ranks: &[u32], cuts: CountColumns<i64>) -> Result<Self> {
        cohort.check_len(ranks)?;
        let (rows, positives) = (cohort.row_count(), cuts.total().tp as usize);
        let mut resampler = Self {
            positives,
            rows,
            weights: None,
            units: None,
            strata: vec![positives, rows - positives],
        };
        if cohort.weights.is_none() && cohort.clusters.is_none() {
            return Ok(resampler);
        }
        // For each cut and class, the next free position. One look-up a row is one cache miss.
        let mut next = Buffer::collect((0..cuts.len()).map(|row| {
            let above = cuts.get(row);
            [positives as u32 + above.fp as u32, above.tp as u32]
        }))?;
        let next = &mut next[..];
        let positions = Buffer::collect(ranks.iter().zip(cohort.labels).map(|(&rank, &label)| {
            let position = &mut next[rank as usize - 1][usize::from(label)];
            std::mem::replace(position, *position + 1)
        }))?;
        if let Some(weights) = cohort.weights {
            resampler.weights = Some(scatter(&positions, weights.iter().copied())?);
        }
        if let Some((codes, count)) = cohort.clusters {
            // At first the classes that each cluster holds, as two bits; then its unit.
            let mut units = Buffer::<u32>::zeroed(count)?;
            for (&code, &label) in codes.iter().zip(cohort.labels) {
                units[code as usize] |= 1 + u32::from(label);
            }
            let size = |classes| {
                units
                    .iter()
                    .filter(|&&classes_held| classes_held == classes)
                    .count()
            };
            resampler.strata = (1..=3).map(size).collect();
            let mut next = [
                0,
                0,
                resampler.strata[0],
                resampler.strata[0] + resampler.strata[1],
            ];
            for unit in units.iter_mut() {
                let next = &mut next[*unit as usize];
                (*unit, *next) = (*next as u32, *next + 1);
            }
            resampler.units = Some(scatter(
                &positions,
                codes.iter().map(|&code| units[code as usize]),
            )?);
        }
        Ok(resampler)
    }

    /// An area, on one resample for each seed. Here and below, `cuts` are rows of the unweighted
    /// table: the first, the last, and at least those between that the statistic depends on.
    pub fn resample_areas(
        &self,
        cuts: CountColumns<i64>,
        area: Area,
        seeds: &[u64],
        tuning: &Tuning,
    ) -> Result<Vec<f64>> {
        self.run_resamples(cuts, &area, seeds, tuning)
    }

    /// The ROC area up to a false-positive rate.
    pub fn resample_partial_areas(
        &self,
        cuts: CountColumns<i64>,
        max_fpr: f64,
        seeds: &[u64],
        tuning: &Tuning,
    ) -> Result<Vec<f64>> {
        self.run_resamples(cuts, &PartialRoc { max_fpr }, seeds, tuning)
    }

    /// The counts at one cut of the unweighted table.
    pub fn resample_counts(
        &self,
        cut: ClassCounts<i64>,
        seeds: &[u64],
        tuning: &Tuning,
    ) -> Result<Vec<ResampleCounts>> {
        let tp = [0, cut.tp, self.positives as i64];
        let fp = [0, cut.fp, (self.rows - self.positives) as i64];
        self.run_resamples(CountColumns::new(&tp, &fp)?, &SecondCut, seeds, tuning)
    }

    /// A rule's choice among `cuts`.
    pub fn resample_choices(
        &self,
        cuts: CountColumns<i64>,
        rule: Rule,
        seeds: &[u64],
        tuning: &Tuning,
    ) -> Result<Vec<ResampleSelection>> {
        self.run_resamples(cuts, &rule, seeds, tuning)
    }

    fn run_resamples<S: Statistic>(
        &self,
        cuts: CountColumns<i64>,
        statistic: &S,
        seeds: &[u64],
        tuning: &Tuning,
    ) -> Result<Vec<S::Value>> {
        let mut results = Vec::new();
        results.try_reserve_exact(seeds.len())?;
        results.resize(seeds.len(), S::Value::default());
        let threads = tuning.count_sort_threads(seeds.len().saturating_mul(self.rows));
        let task_tuning = &tuning.single_threaded();
        parallel::fill(threads, &mut results, |range, out| {
            let seeds = &seeds[range];
            match self.weights.as_deref() {
                Some(w) => {
                    self.measure_resamples(cuts, statistic, seeds, out, task_tuning, |row, n| {
                        w[row] * f64::from(n)
                    })
                }
                None => self.measure_resamples(cuts, statistic, seeds, out, task_tuning, |_, n| {
                    i64::from(n)
                }),
            }
        })?;
        Ok(results)
    }

    /// `get_weight` gives what a row counts for when it is drawn some number of times.
    fn measure_resamples<S: Statistic, C: Count>(
        &self,
        cuts: CountColumns<i64>,
        statistic: &S,
        seeds: &[u64],
        out: &mut [S::Value],
        tuning: &Tuning,
        get_weight: impl Fn(usize, u8) -> C,
    ) -> Result<()> {
        let mut unit_draws = Buffer::<u8>::zeroed(self.strata.iter().sum())?;
        let mut row_draws = Buffer::<u8>::zeroed(self.units.as_ref().map_or(0, |_| self.rows))?;
        let mut running = Buffer::<C>::zeroed(self.rows + 1)?;
        let (mut tp, mut fp) = (Buffer::zeroed(cuts.len())?, Buffer::zeroed(cuts.len())?);
        let has_both_classes = 0 < self.positives && self.positives < self.rows;
        for (&seed, result) in seeds.iter().zip(out) {
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
            loop {
                self.draw_resample(&mut rng, &mut unit_draws, &mut row_draws);
                let draws = self.units.as_ref().map_or(&unit_draws, |_| &row_draws);
                let (positives, negatives) = draws.split_at(self.positives);
                let is_drawn = |class: &[u8]| class.iter().any(|&repeat_count| repeat_count > 0);
                if !has_both_classes || (is_drawn(positives) && is_drawn(negatives)) {
                    break;
                }
            }
            let draws = &self.units.as_ref().map_or(&unit_draws, |_| &row_draws)[..];
            let classes = [
                (0..self.positives, cuts.tp, &mut tp),
                (self.positives..self.rows, cuts.fp, &mut fp),
            ];
            for (rows, counts, column) in classes {
                let (running, mut sum) = (&mut running[..], C::default());
                for (row, (output, &repeat_count)) in
                    rows.clone().zip(running[1..].iter_mut().zip(&draws[rows]))
                {
                    sum = sum + get_weight(row, repeat_count);
                    *output = sum;
                }
                for (output, &count) in column.iter_mut().zip(counts) {
                    *output = running[count as usize];
                }
            }
            let undrawn = |rows: std::ops::Range<usize>| {
                let terms = rows.map(|row| get_weight(row, u8::from(draws[row] == 0)));
                terms.fold(C::default(), |sum, term| sum + term)
            };
            let left_out = |row: usize| ClassCounts {
                tp: undrawn(0..cuts.tp[row] as usize),
                fp: undrawn(self.positives..self.positives + cuts.fp[row] as usize),
            };
            *result = statistic.compute(CountColumns::new(&tp, &fp)?, left_out, tuning)?;
        }
        Ok(())
    }

    /// Counts the draws of each unit; and of each row, if the units are clusters.
    fn draw_resample(&self, rng: &mut Xoshiro256PlusPlus, units: &mut [u8], rows: &mut [u8]) {
        let mut rest = &mut units[..];
        for &size in &self.strata {
            draw_units(rng, parallel::take_prefix(&mut rest, size));
        }
        for (output, &unit) in rows
            .iter_mut()
            .zip(self.units.as_deref().unwrap_or_default())
        {
            *output = units[unit as usize];
        }
    }
}

fn scatter<T: bytemuck::Pod>(
    positions: &[u32],
    values: impl Iterator<Item = T>,
) -> Result<Buffer<T>> {
    let mut buffer = Buffer::allocate_reused(positions.len())?;
    let scattered = &mut buffer[..];
    for (&position, value) in positions.iter().zip(values) {
        scattered[position as usize] = value;
    }
    Ok(buffer)
}

/// Draws as many units as there are, with replacement, and counts each one's draws. The chance
/// that a unit is drawn more than 255 times is below 1e-500.
fn draw_units(rng: &mut Xoshiro256PlusPlus, draws: &mut [u8]) {
    draws.fill(0);
    let len = draws.len();
    let pairs = if len <= MAX_UNITS_FOR_32_BITS {
        len / 2
    } else {
        0
    };
    for _ in 0..pairs {
        let bits = rng.next_u64();
        for half in [bits >> 32, bits & 0xffff_ffff] {
            draws[((half * len as u64) >> 32) as usize] += 1;
        }
    }
    for _ in 2 * pairs..len {
        draws[((u128::from(rng.next_u64()) * len as u128) >> 64) as usize] += 1;
    }
}
