//! A store written in format 1, which every later release must open whole. Never write it again.

#[path = "../fixtures/contents.rs"]
mod contents;

use crate::support::Place;

const FIXTURE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/sqlite-format-1.db"
);

#[tokio::test]
async fn a_format_1_store_opens_whole() {
    let place = Place::on(contents::clock());
    std::fs::copy(FIXTURE, &place.path).unwrap();
    contents::check(&place.path, &place.clock).await;
}

#[tokio::test]
async fn a_store_filled_today_behaves_as_the_fixture_does() {
    let place = Place::on(contents::clock());
    contents::fill(&place.path, &place.clock).await;
    contents::check(&place.path, &place.clock).await;
}
