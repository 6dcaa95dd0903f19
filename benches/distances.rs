//! Neighbour graphs, shortest paths and the online classifier.

use criterion::{Criterion, criterion_group, criterion_main};
use wakeful_core::conformal::{Classifier, Examples, Score};
use wakeful_core::graph::{Linking, Method, neighbor_graph, shortest_paths};
use wakeful_core::neighbors::Metric;
use wakeful_core::{Matrix, Result, Watch};

const ROWS: usize = 2000;
const COLUMNS: usize = 128;

fn online(objects: Matrix, labels: &[u32]) -> Result<Vec<[f64; 4]>> {
    let mut ranks = vec![[0.0; 4]; ROWS * 4];
    let examples = Examples { objects, categories: Matrix::single_row(&[0; 4]) };
    Classifier::new(Score::Ratio, 1, Metric::Euclidean, COLUMNS)?.learn(
        examples,
        labels,
        &mut ranks,
        &mut Watch::none(),
    )?;
    Ok(ranks)
}

fn distances(criterion: &mut Criterion) {
    let mut random = fastrand::Rng::with_seed(0);
    let labels: Vec<u32> = (0..ROWS).map(|_| random.u32(..4)).collect();
    let values: Vec<f64> = (0..ROWS * COLUMNS)
        .map(|cell| random.f64() + f64::from(labels[cell / COLUMNS]) / 10.0)
        .collect();
    let objects = Matrix::new(&values, ROWS, COLUMNS).expect("the shape fits");
    let mut group = criterion.benchmark_group("distances");
    group.sample_size(20);

    let run = || online(objects, &labels).expect("the input is valid");
    assert_eq!(run().last().map(|rank| rank[2]), Some(ROWS as f64));
    group.bench_function("online", |bencher| bencher.iter(run));

    let link = |metric: &Metric| {
        neighbor_graph(objects, metric, Linking::Nearest(5), usize::MAX, &mut Watch::none())
            .expect("the input is valid")
    };
    for (name, metric) in [("euclidean", Metric::Euclidean), ("manhattan", Metric::Manhattan)] {
        group.bench_function(format!("graph/{name}"), |bencher| bencher.iter(|| link(&metric)));
    }

    let (graph, sources): (_, Vec<_>) = (link(&Metric::Euclidean), (0..ROWS).collect());
    let paths = |method, weighted| {
        let mut distances = vec![0.0; ROWS * ROWS];
        shortest_paths(&graph, method, weighted, &sources, &mut distances, &mut Watch::none())
            .expect("the input is valid");
        distances
    };
    assert!(paths(Method::Bfs, false) == paths(Method::Floyd, false));
    for (name, method) in
        [("bfs", Method::Bfs), ("dijkstra", Method::Dijkstra), ("floyd", Method::Floyd)]
    {
        group.bench_function(format!("paths/{name}"), |bencher| {
            bencher.iter(|| paths(method, method != Method::Bfs))
        });
    }
}

criterion_group!(benches, distances);
criterion_main!(benches);
