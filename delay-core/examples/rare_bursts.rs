//! An executor that has threads only while it has work.
//!
//! `cargo run -p delay-core --example rare_bursts`

use std::error::Error;
use std::thread;
use std::time::Duration;

use delay_wheel::Executor;

fn main() -> Result<(), Box<dyn Error>> {
    let keep_alive = Duration::from_millis(100);
    let executor = Executor::builder()
        .max_threads(4)
        .keep_alive(keep_alive)
        .build();
    let report = |moment: &str| println!("{moment:>13}: {:?}", executor.stats());

    report("new");
    for _ in 0..3 {
        let send_email = || thread::sleep(Duration::from_millis(5));
        let burst =
            (0..40).map(|_| executor.schedule_with_result(Duration::from_millis(20), send_email));
        for email in burst.collect::<Result<Vec<_>, _>>()? {
            email.wait()?;
        }
        report("after a burst");
        thread::sleep(keep_alive * 3);
        report("after a lull");
    }
    Ok(())
}
