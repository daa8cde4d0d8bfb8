//! The row-level work behind intervals and tests. Distributions are left to the caller.

mod bootstrap;
mod cluster_patterns;
mod cohort;
mod elementary;
mod influence;
mod logistic;
mod losses;
mod ratio_covariance;
mod recalibration;
mod score_test;
mod spline;
mod variance;

pub use bootstrap::{ResampleCounts, ResampleSelection, Resampler};
pub use cluster_patterns::CELLS;
pub use cohort::Cohort;
pub use influence::{compute_auc_influences, compute_precision_influences, sum_auc_changes};
pub use logistic::{
    Line, LogisticFit, Moments, compute_logistic_influences, compute_logistic_moments, fit_logistic,
};
pub use losses::{
    BinResiduals, LossTerm, Losses, compute_bin_residuals, compute_loss_influences,
    score_probabilities,
};
pub use ratio_covariance::{
    CellRatio, CellRows, CellSums, Denominator, RatioCovariance, Variances,
    compute_ratio_covariance, compute_variances_at, sum_cells,
};
pub use recalibration::{apply_logistic_map, interpolate};
pub use score_test::fit_score_bound;
pub use spline::{CellFit, compute_spline_covariance};
pub use variance::{
    ClassSize, InfluenceSums, Squares, compute_class_sizes, sum_squared_influences,
};
