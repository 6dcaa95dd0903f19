//! Neighbour graphs and shortest paths, against plain loops.

use wakeful_core::graph::{Graph, Linking, Method, neighbor_graph, shortest_paths};
use wakeful_core::neighbors::{Metric, Term};
use wakeful_core::{Matrix, Result, Watch};

use crate::{assert_close, on_each_level, uniform};

fn distance(metric: &Metric, a: &[f64], b: &[f64]) -> f64 {
    let pairs = a.iter().zip(b);
    let length = |values: &[f64]| values.iter().map(|x| x * x).sum::<f64>().sqrt();
    match metric {
        Metric::Manhattan => pairs.map(|(a, b)| (a - b).abs()).sum(),
        Metric::Cosine => 1.0 - pairs.map(|(a, b)| a * b).sum::<f64>() / length(a) / length(b),
        Metric::Mixed(terms) => (terms.iter().zip(pairs))
            .map(|(term, (a, b))| match term {
                Term::Mismatch(weight) => weight * f64::from(a != b),
                Term::Absolute(weight) => weight * (a - b).abs(),
                Term::LogAbsolute(weight) => weight * (a / b).ln().abs(),
            })
            .sum(),
        _ => pairs.map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt(),
    }
}

fn link(objects: Matrix, metric: &Metric) -> Result<Graph> {
    neighbor_graph(objects, metric, Linking::Nearest(3), usize::MAX, &mut Watch::none())
}

fn assert_links_nearest(metric: &Metric, values: &[f64], columns: usize) -> Result<()> {
    let objects = Matrix::new(values, values.len() / columns, columns)?;
    let three_least = |mut distances: Vec<f64>| {
        distances.sort_unstable_by(f64::total_cmp);
        distances.into_iter().take(3)
    };
    let rows = || (0..objects.rows()).step_by(5);
    let nearest = |row| {
        let others = (0..objects.rows()).filter(|&other| other != row);
        three_least(others.map(|to| distance(metric, objects.row(row), objects.row(to))).collect())
    };
    let expected: Vec<_> = rows().flat_map(nearest).collect();
    on_each_level(|level| {
        let graph = link(objects, metric)?;
        let (starts, _, lengths) = graph.parts();
        let own = |row: usize| three_least(lengths[starts[row]..starts[row + 1]].to_vec());
        let found: Vec<_> = rows().flat_map(own).collect();
        assert_close(&format!("{metric:?} on {level}"), &found, &expected, 1e-12);
        Ok(())
    });
    Ok(())
}

#[test]
fn every_metric_links_the_nearest() -> Result<()> {
    let mut values = uniform(0, 450 * 11);
    values.iter_mut().step_by(11).for_each(|category| *category = (*category * 5.0).floor());
    let mut terms = vec![Term::Mismatch(0.7), Term::LogAbsolute(0.5)];
    terms.resize(11, Term::Absolute(2.0));
    [Metric::Euclidean, Metric::Manhattan, Metric::Cosine, Metric::Mixed(terms)]
        .iter()
        .try_for_each(|metric| assert_links_nearest(metric, &values, 11))
}

#[test]
fn wide_points_near_a_plane_are_screened_by_their_shadows() -> Result<()> {
    let (columns, places, axes) = (99, uniform(0, 1100 * 2), uniform(1, 2 * 99));
    let mut values = uniform(2, 1100 * columns);
    for (cell, value) in values.iter_mut().enumerate() {
        let (place, column) = (&places[cell / columns * 2..], cell % columns);
        *value = *value / 50.0 + place[0] * axes[column] + place[1] * axes[columns + column];
    }
    assert_links_nearest(&Metric::Euclidean, &values, columns)
}

#[test]
fn every_method_finds_the_shortest_paths() -> Result<()> {
    const NODES: usize = 150;
    let edge = |draw: f64| if draw < 0.03 { draw * 100.0 } else { f64::INFINITY };
    let mut expected: Vec<_> = uniform(0, NODES * NODES).into_iter().map(edge).collect();
    let graph = Graph::dense(Matrix::new(&expected, NODES, NODES)?)?;
    expected.iter_mut().step_by(NODES + 1).for_each(|own| *own = 0.0);
    for via in 0..NODES {
        for cell in 0..NODES * NODES {
            let through =
                expected[cell / NODES * NODES + via] + expected[via * NODES + cell % NODES];
            expected[cell] = expected[cell].min(through);
        }
    }
    on_each_level(|level| {
        for (method, count) in
            [(Method::Floyd, NODES), (Method::Dijkstra, NODES), (Method::Dijkstra, 5)]
        {
            let (sources, mut found): (Vec<_>, _) =
                ((0..count).collect(), vec![0.0; count * NODES]);
            shortest_paths(&graph, method, true, &sources, &mut found, &mut Watch::none())?;
            assert_close(
                &format!("{method:?} on {level}"),
                &found,
                &expected[..found.len()],
                1e-13,
            );
        }
        Ok(())
    });
    Ok(())
}
