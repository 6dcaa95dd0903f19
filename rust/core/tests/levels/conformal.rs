//! The conformal predictors.

use std::num::NonZeroU64;

use wakeful_core::conformal::{
    Classifier, Examples, KernelRidge, Laplacian, Level, Regressor, RidgeClassifier, Score,
};
use wakeful_core::graph::{Linking, neighbor_graph};
use wakeful_core::neighbors::Metric;
use wakeful_core::{Matrix, Result, Watch};

use crate::{assert_levels_agree, uniform};

const ROWS: usize = 300;
const COLUMNS: usize = 11;

#[test]
fn classifiers_rank_alike() -> Result<()> {
    let values = uniform(0, ROWS * COLUMNS);
    let objects = Matrix::new(&values, ROWS, COLUMNS)?;
    let labels: Vec<_> = (0..ROWS).map(|row| (objects.row(row)[0] * 3.0) as u32).collect();
    let examples = Examples { objects, categories: Matrix::single_row(&[0; 3]) };
    let tests = Examples { objects: Matrix::single_row(&[0.5; COLUMNS]), ..examples };
    for (score, metric) in [(Score::Ratio, Metric::Euclidean), (Score::Count, Metric::Manhattan)] {
        assert_levels_agree("the neighbours' ranks", || {
            let (mut ranks, watch) = (vec![[0.0; 4]; (ROWS + 1) * 3], &mut Watch::none());
            let mut model = Classifier::new(score, 3, metric.clone(), COLUMNS)?;
            model.learn(examples, &labels, &mut ranks[3..], watch)?;
            model.rank(tests, &mut ranks[..3], watch)?;
            Ok(ranks.into_flattened())
        });
    }
    assert_levels_agree("the ridge score's ranks", || {
        let (mut ranks, watch) = (vec![[0.0; 4]; (ROWS + 1) * 3], &mut Watch::none());
        let mut model = RidgeClassifier::new(COLUMNS, 3)?;
        model.learn(examples, &labels, &mut ranks[3..], watch)?;
        model.learn(examples, &labels, &mut [], watch)?;
        model.rank(tests, &mut ranks[..3], watch)?;
        Ok(ranks.into_flattened())
    });
    for metric in [Metric::Euclidean, Metric::Manhattan] {
        assert_levels_agree("the kernel ridge score's ranks", || {
            let (mut ranks, watch) = (vec![[0.0; 4]; (ROWS + 1) * 3], &mut Watch::none());
            let mut model = KernelRidge::new(metric.clone(), COLUMNS - 2, 2, 3)?;
            model.learn(examples, &labels, &mut ranks[3..], watch)?;
            model.retain(&(0..ROWS).map(|row| row % 100 != 7).collect::<Vec<_>>())?;
            model.rank(tests, &mut ranks[..3], watch)?;
            Ok(ranks.into_flattened())
        });
    }
    Ok(())
}

#[test]
fn regression_gives_the_same_intervals() -> Result<()> {
    let (values, labels) = (uniform(0, ROWS * COLUMNS), uniform(1, ROWS));
    let objects = Matrix::new(&values, ROWS, COLUMNS)?;
    let level = Level { numerator: 1, denominator: NonZeroU64::new(10).expect("it is not 0") };
    for studentised in [false, true] {
        assert_levels_agree("the intervals", || {
            let (mut steps, watch) = (vec![[0.0; 5]; ROWS], &mut Watch::none());
            let (mut model, mut ends) = (Regressor::new(COLUMNS, 0.5, true)?, [0.0; 2]);
            model.run(objects, &labels, studentised, level, &mut steps, watch)?;
            model.intervals(Matrix::single_row(&[0.5; COLUMNS]), true, level, &mut ends, watch)?;
            Ok([steps.as_flattened(), &ends].concat())
        });
    }
    Ok(())
}

#[test]
fn the_laplacian_filters_alike() -> Result<()> {
    let (values, vectors) = (uniform(0, ROWS * COLUMNS), uniform(1, 11 * ROWS));
    let (objects, linking) = (Matrix::new(&values, ROWS, COLUMNS)?, Linking::Nearest(4));
    assert_levels_agree("the filter", || {
        let (mut filtered, watch) = (vec![0.0; vectors.len()], &mut Watch::none());
        let graph = neighbor_graph(objects, &Metric::Euclidean, linking, usize::MAX, watch)?;
        let vectors = Matrix::new(&vectors, 11, ROWS)?;
        Laplacian::new(&graph, 4)?.filter(vectors, 0.3, 5, &mut filtered, watch)?;
        Ok(filtered)
    });
    Ok(())
}
