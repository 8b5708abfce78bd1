//! Delayed and periodic closures on a pool.
//!
//! `cargo run -p delay-core --example delayed_tasks`

use std::error::Error;
use std::time::{Duration, Instant};

use delay_wheel::Executor;

fn main() -> Result<(), Box<dyn Error>> {
    let start = Instant::now();
    let say = move |what: &str| println!("{:4} ms  {what}", start.elapsed().as_millis());
    let after = Duration::from_millis;
    let executor = Executor::builder().max_threads(4).build();

    executor.schedule_every(after(100), move || say("heartbeat"))?;
    let expiry = executor.schedule(after(300), move || say("order 1 expires"))?;
    executor.schedule(after(450), move || say("order 2 expires"))?;

    let payment = executor.schedule_with_result(after(250), || 42)?;
    say(&format!("order 1 is paid: {} euros", payment.wait()?));
    if executor.cancel(expiry) {
        say("so it will not expire");
    }

    // The heartbeat stops here. Order 2 still expires on time, and `join` waits for that.
    executor.shutdown().join();
    say("done");
    Ok(())
}
