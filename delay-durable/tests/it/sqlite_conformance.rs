use delay_durable::OpenOptions;

delay_durable::conformance_tests!(|clock| async move {
    let directory = tempfile::tempdir().unwrap();
    let store = OpenOptions::new()
        .clock(clock)
        .open_store(directory.path().join("store.db"))
        .await
        .unwrap();
    (store, directory)
});
