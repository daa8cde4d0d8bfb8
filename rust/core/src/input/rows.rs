//! The columns that a kernel reads together: labels, scores, weights, a mask and groups.

use std::ops::Range;

use super::column::Column;
use super::element::Element;
use super::labels::Labels;
use super::tile::Tile;
use crate::error::{Error, Result};

/// The input of a kernel: columns of one length, whose values have not been validated yet.
#[derive(Clone)]
pub struct Rows<'a> {
    pub(crate) labels: Labels<'a>,
    pub(crate) scores: Column<'a>,
    pub(super) weights: Option<Column<'a>>,
    /// Which rows count. The others are not checked.
    pub(super) mask: Option<Labels<'a>>,
    pub(crate) groups: Option<&'a [u32]>,
    pub(crate) group_count: usize,
}

impl<'a> Rows<'a> {
    /// Rows in one group.
    pub fn new(
        labels: Labels<'a>,
        scores: Column<'a>,
        weights: Option<Column<'a>>,
    ) -> Result<Self> {
        let fits = |column: &Column| column.len() == scores.len();
        if !fits(&labels.column) || !weights.iter().all(fits) {
            return Err(Error::LengthMismatch);
        }
        Ok(Self {
            labels,
            scores,
            weights,
            mask: None,
            groups: None,
            group_count: 1,
        })
    }

    /// Only the rows for which a column of booleans is true.
    pub fn with_mask(self, mask: Column<'a>) -> Result<Self> {
        if mask.len() != self.len() || !matches!(mask.element(), Element::Bool | Element::Bit) {
            return Err(Error::LengthMismatch);
        }
        let mask = Some(Labels::binary(mask));
        Ok(Self { mask, ..self })
    }

    /// The same rows in `count` groups, numbered from 0.
    pub fn with_groups(self, groups: &'a [u32], count: usize) -> Result<Self> {
        if groups.len() != self.len() {
            return Err(Error::LengthMismatch);
        }
        Ok(Self {
            groups: Some(groups),
            group_count: count,
            ..self
        })
    }

    /// The number of rows, those that are masked or of weight 0 included.
    pub fn len(&self) -> usize {
        self.scores.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.scores.is_empty()
    }

    /// Whether the scores are swept as `f32`.
    pub fn is_f32(&self) -> bool {
        self.scores.element().is_f32()
    }

    /// Whether there are weights.
    pub fn is_weighted(&self) -> bool {
        self.weights.is_some()
    }

    /// Whether a mask selects the rows.
    pub(crate) fn is_masked(&self) -> bool {
        self.mask.is_some()
    }

    /// Whether a second pass would gain from a copy of the labels as bytes.
    pub(crate) fn has_wide_labels(&self) -> bool {
        self.mask.is_none()
            && matches!(
                self.labels.column.element(),
                Element::I64 | Element::U64 | Element::F64
            )
    }

    pub(crate) fn is_grouped(&self) -> bool {
        self.groups.is_some()
    }

    /// Some of the rows, as one group.
    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let labels = |labels: &Labels<'a>| Labels {
            column: labels.column.slice(rows.clone()),
            classes: labels.classes,
        };
        Self {
            labels: labels(&self.labels),
            scores: self.scores.slice(rows.clone()),
            weights: self.weights.as_ref().map(|w| w.slice(rows.clone())),
            mask: self.mask.as_ref().map(labels),
            groups: None,
            group_count: 1,
        }
    }

    /// Some rows of each of several ungrouped inputs of one length, copied to tiles if they are
    /// strided.
    pub(crate) fn load_tiles<'t>(
        inputs: &[Rows<'t>],
        rows: Range<usize>,
        [labels, scores, masks]: &'t mut [Tile; 3],
    ) -> Result<Vec<Rows<'t>>> {
        let load_columns =
            |tile: &'t mut Tile, column: for<'r> fn(&'r Rows<'t>) -> Option<&'r Column<'t>>| {
                let columns: Vec<_> = inputs.iter().filter_map(column).collect();
                tile.load_columns(&columns, rows.clone())
                    .map(Vec::into_iter)
            };
        let labels = load_columns(labels, |input| Some(&input.labels.column))?;
        let scores = load_columns(scores, |input| Some(&input.scores))?;
        let mut masks = load_columns(masks, |input| Some(&input.mask.as_ref()?.column))?;
        let windows = inputs.iter().zip(labels.zip(scores));
        let windows = windows.map(|(input, (column, scores))| Rows {
            labels: Labels {
                column,
                classes: input.labels.classes,
            },
            scores,
            weights: input.weights.as_ref().map(|w| w.slice(rows.clone())),
            mask: input
                .mask
                .as_ref()
                .and_then(|_| masks.next())
                .map(Labels::binary),
            groups: None,
            group_count: 1,
        });
        Ok(windows.collect())
    }
}
