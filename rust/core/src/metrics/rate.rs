//! Every rate of a 2×2 table. Each formula is written only here.

use crate::count::{ClassCounts, Count};
use crate::error::{Error, Result};
use crate::runtime::buffer::Buffer;
use crate::runtime::cpu::vectorized;
use crate::table::counts::Counts;
use crate::tuning::Tuning;

/// A 2×2 table with its class totals, which are kept so that weights round the same way in
/// every row of a sweep.
#[derive(Clone, Copy)]
pub struct Confusion {
    tp: f64,
    fp: f64,
    fn_: f64,
    tn: f64,
    positives: f64,
    negatives: f64,
}

impl Confusion {
    /// The table at one cut.
    #[inline(always)]
    pub fn from_counts<C: Count>(counts: ClassCounts<C>, total: ClassCounts<C>) -> Self {
        Self {
            tp: counts.tp.to_f64(),
            fp: counts.fp.to_f64(),
            fn_: (total.tp - counts.tp).to_f64(),
            tn: (total.fp - counts.fp).to_f64(),
            positives: total.tp.to_f64(),
            negatives: total.fp.to_f64(),
        }
    }

    /// The table with these `tp`, `fp`, `fn`, `tn`, positives and negatives.
    #[inline(always)]
    pub fn from_cells([tp, fp, fn_, tn, positives, negatives]: [f64; 6]) -> Self {
        Self {
            tp,
            fp,
            fn_,
            tn,
            positives,
            negatives,
        }
    }
}

macro_rules! rates {
    ($($name:literal => $rate:ident $(($($parameter:ident),*))? = |$c:ident| $formula:expr;)*) => {
        /// A function of a 2×2 table. Zero over zero is NaN.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Rate {
            $(#[doc = concat!("`", $name, "`.")] $rate $(($(rates!(@float $parameter)),*))?,)*
        }

        impl Rate {
            /// The rate of one table.
            #[inline(always)]
            pub fn compute(self, table: Confusion) -> f64 {
                match self {
                    $(Self::$rate $(($($parameter),*))? => { let $c = table; $formula })*
                }
            }

            /// Chooses the formula outside the loop, so that the loop is vectorized.
            #[inline(always)]
            fn fill_rates(self, out: &mut [f64], tables: impl Iterator<Item = Confusion>) {
                match self {
                    $(Self::$rate $(($($parameter),*))? => for (rate_value, table) in out.iter_mut().zip(tables) {
                        *rate_value = Self::$rate $(($($parameter),*))?.compute(table);
                    })*
                }
            }
        }
    };
    (@float $parameter:ident) => { f64 };
}

rates! {
    "sensitivity" => Sensitivity = |c| get_sensitivity(c);
    "specificity" => Specificity = |c| get_specificity(c);
    "ppv" => Ppv = |c| c.tp / (c.tp + c.fp);
    "npv" => Npv = |c| c.tn / (c.tn + c.fn_);
    "fpr" => Fpr = |c| get_fpr(c);
    "fnr" => Fnr = |c| get_fnr(c);
    "accuracy" => Accuracy = |c| get_fraction(c, c.tp + c.tn);
    "balanced_accuracy" => BalancedAccuracy = |c| (get_sensitivity(c) + get_specificity(c)) / 2.0;
    "f_beta" => FBeta(beta) = |c| compute_f_beta(c, beta);
    "mcc" => Mcc = |c| compute_mcc(c);
    "youden" => Youden = |c| get_sensitivity(c) - get_fpr(c);
    "lr_positive" => LrPositive = |c| get_sensitivity(c) / get_fpr(c);
    "lr_negative" => LrNegative = |c| get_fnr(c) / get_specificity(c);
    "diagnostic_odds_ratio" => OddsRatio = |c| get_sensitivity(c) * get_specificity(c) / (get_fpr(c) * get_fnr(c));
    "alarm_rate" => AlarmRate = |c| get_fraction(c, c.tp + c.fp);
    "iou" => Iou = |c| c.tp / (c.positives + c.fp);
    "lift" => Lift = |c| get_sensitivity(c) / get_fraction(c, c.tp + c.fp);
    "kappa" => Kappa = |c| compute_kappa(c);
    "prevalence" => Prevalence = |c| get_fraction(c, c.positives);
    "ppv_at" => PpvAt(prior) = |c| compute_posterior(get_sensitivity(c), prior, get_fpr(c), 1.0 - prior);
    "npv_at" => NpvAt(prior) = |c| compute_posterior(get_specificity(c), 1.0 - prior, get_fnr(c), prior);
    "cost" => Cost(fn_cost, fp_cost) = |c| fn_cost * c.fn_ + fp_cost * c.fp;
}

/// Bayes' rule: the probability of a class, from the likelihood of a prediction in that class, how
/// common that class is, and the same for the other class.
#[inline(always)]
pub(crate) fn compute_posterior(
    likelihood: f64,
    prior: f64,
    other_likelihood: f64,
    other_prior: f64,
) -> f64 {
    likelihood * prior / (likelihood * prior + other_likelihood * other_prior)
}

/// The net benefit at a threshold probability, which is NaN at 1, where the odds are infinite.
#[inline(always)]
pub(crate) fn compute_net_benefit(tp: f64, fp: f64, total: f64, risk: f64) -> f64 {
    let complement = if risk == 1.0 { f64::NAN } else { 1.0 - risk };
    (tp - fp * risk / complement) / total
}

#[inline(always)]
fn get_sensitivity(c: Confusion) -> f64 {
    c.tp / c.positives
}

#[inline(always)]
fn get_specificity(c: Confusion) -> f64 {
    c.tn / c.negatives
}

#[inline(always)]
fn get_fpr(c: Confusion) -> f64 {
    c.fp / c.negatives
}

#[inline(always)]
fn get_fnr(c: Confusion) -> f64 {
    c.fn_ / c.positives
}

#[inline(always)]
fn get_fraction(c: Confusion, part: f64) -> f64 {
    part / (c.positives + c.negatives)
}

#[inline(always)]
fn compute_f_beta(c: Confusion, beta: f64) -> f64 {
    // Divided through by 1 + β², so that no term exceeds the counts.
    let fp_weight = 1.0 / (1.0 + beta * beta);
    let fn_weight = 1.0 / (1.0 + 1.0 / (beta * beta));
    c.tp / (c.tp + (fn_weight * c.fn_ + fp_weight * c.fp))
}

#[inline(always)]
fn compute_mcc(c: Confusion) -> f64 {
    // The usual formula divided through by both class totals, so that no product overflows.
    let informedness = get_sensitivity(c) - get_fpr(c);
    let balance = c.positives / (c.tp + c.fp) * (c.negatives / (c.tn + c.fn_));
    (informedness * balance.sqrt()).clamp(-1.0, 1.0)
}

#[inline(always)]
fn compute_kappa(c: Confusion) -> f64 {
    // In fractions of all rows, so that no product overflows.
    let [tp, fp, fn_, tn] = [
        get_fraction(c, c.tp),
        get_fraction(c, c.fp),
        get_fraction(c, c.fn_),
        get_fraction(c, c.tn),
    ];
    2.0 * (tp * tn - fp * fn_) / ((tp + fp) * (fp + tn) + (tp + fn_) * (fn_ + tn))
}

impl Rate {
    /// The rate at each cut of a table with these class totals.
    pub fn compute_at_cuts<'a, C: Count>(
        self,
        cuts: impl Into<Counts<'a, C>>,
        total: ClassCounts<C>,
        tuning: &Tuning,
    ) -> Result<Buffer<f64>> {
        let cuts = cuts.into();
        if C::IS_INTEGER
            && let Some(cuts) = cuts.try_as_f64()
        {
            return self.compute_at_cuts(cuts, total.cast(), tuning);
        }
        cuts.map(tuning, |cuts, out| {
            let tables = cuts
                .iter()
                .map(move |counts| Confusion::from_counts(counts, total));
            vectorized!(tuning.cpu, self.fill_rates(out, tables));
        })
    }

    /// The rate of each of several tables, given as the columns of [`Confusion::from_cells`].
    pub fn compute_each(self, columns: [&[f64]; 6]) -> Result<Buffer<f64>> {
        let len = columns[0].len();
        if columns.iter().any(|column| column.len() != len) {
            return Err(Error::LengthMismatch);
        }
        let mut out = Buffer::zeroed(len)?;
        for (row, rate_value) in out.iter_mut().enumerate() {
            *rate_value = self.compute(Confusion::from_cells(columns.map(|column| column[row])));
        }
        Ok(out)
    }
}
