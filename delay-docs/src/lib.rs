//! Makes a doctest of every Rust snippet in the README and in `docs/`.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(#[cfg(doctest)]
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {})*

        #[cfg(test)]
        const PAGES: &[&str] = &[$($path),*];
    };
}

pages! {
    readme: "README.md",
    architecture: "docs/architecture.md",
    benchmarks: "docs/benchmarks.md",
    calendar: "docs/calendar.md",
    choosing_a_backend: "docs/choosing-a-backend.md",
    delayq: "docs/delayq.md",
    drivers: "docs/drivers.md",
    durable_benchmarks: "docs/durable-benchmarks.md",
    durable: "docs/durable.md",
    executor: "docs/executor.md",
    from_tokio_util: "docs/from-tokio-util.md",
    quiet_hours: "docs/quiet-hours.md",
    redis_format: "docs/redis-format.md",
    redis: "docs/redis.md",
    sqlite_format: "docs/sqlite-format.md",
    testing: "docs/testing.md",
    writing_a_backend: "docs/writing-a-backend.md",
}

#[test]
fn every_page_is_listed() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs")).unwrap() {
        let page = format!("docs/{}", entry.unwrap().file_name().display());
        assert!(
            !page.ends_with(".md") || PAGES.contains(&page.as_str()),
            "add {page} to the list above"
        );
    }
}
