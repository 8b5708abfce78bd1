//! The standard workloads under criterion, named `workload/subject/size`.

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, criterion_group, criterion_main};
use delay_bench::report::format;
use delay_bench::schedulers::SIZES;
use delay_bench::timers::cell::check;
use delay_bench::timers::replay::Mode;
use delay_bench::timers::subjects::schedulers;
use delay_bench::timers::workloads::STANDARD;

/// The time reported is that of this many operations, so criterion's milliseconds read as
/// nanoseconds per operation.
const OPERATIONS: f64 = 1e6;

fn workloads(criterion: &mut Criterion) {
    for workload in STANDARD {
        let mut group = criterion.benchmark_group(workload.name);
        group.sampling_mode(SamplingMode::Flat);
        for size in SIZES {
            // Recorded only if the filter lets a benchmark of this size through.
            let script = LazyCell::new(|| workload.script(size));
            for contender in schedulers::<u64>() {
                let replay = || {
                    delay_bench::memory::release_freed();
                    let run = (contender.replay)(&script, Mode::default());
                    check(contender.promise, &script, &run).expect("the subject delivers");
                    run.elapsed.mul_f64(OPERATIONS / script.operations as f64)
                };
                group.bench_function(
                    BenchmarkId::new(contender.name, format::size(size)),
                    |bencher| {
                        bencher.iter_custom(|runs| (0..runs).map(|_| replay()).sum());
                    },
                );
            }
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1));
    targets = workloads
}
criterion_main!(benches);
