/// Makes the calling crate a complete backend crate.
///
/// Given a [`Backend`](crate::Backend) marker, it re-exports this crate's vocabulary and names each
/// driver for that backend: `DelayMap<K, V>`, `DelayQueue<T>`, `KeyedDelayQueue<K, V>`, `Executor`,
/// `ExecutorBuilder` and, with this crate's `tokio` feature, `DelayStream<T>` and
/// `KeyedDelayStream<K, V>`.
#[macro_export]
macro_rules! export_drivers {
    ($backend:ty) => {
        // The aliases below shadow the generic drivers of the same names.
        pub use $crate::*;

        /// Timers by key, driven by the host's own loop. See [`delay_core::DelayMap`].
        pub type DelayMap<K, V> = $crate::DelayMap<$backend, K, V>;
        /// A queue for many producers and consumers, threads and tasks mixed. See [`Queue`].
        pub type DelayQueue<T> = $crate::DelayQueue<$backend, T>;
        /// A [`DelayQueue`] whose items are named by keys.
        pub type KeyedDelayQueue<K, V> = $crate::KeyedDelayQueue<$backend, K, V>;
        /// Runs closures at their deadlines, on a pool that holds no thread while it is idle. See
        /// [`delay_core::Executor`].
        pub type Executor = $crate::Executor<$backend>;
        /// Configures an [`Executor`]. See [`delay_core::ExecutorBuilder`].
        pub type ExecutorBuilder = $crate::ExecutorBuilder<$backend>;

        $crate::export_streams!($backend);
    };
}

// A `cfg` inside the macro would test the caller's features instead of ours.
#[cfg(feature = "tokio")]
#[doc(hidden)]
#[macro_export]
macro_rules! export_streams {
    ($backend:ty) => {
        /// Timers for one owner inside a tokio task. See [`TimerStream`].
        pub type DelayStream<T> = $crate::DelayStream<$backend, T>;
        /// A [`DelayStream`] whose items are named by keys.
        pub type KeyedDelayStream<K, V> = $crate::KeyedDelayStream<$backend, K, V>;
    };
}

#[cfg(not(feature = "tokio"))]
#[doc(hidden)]
#[macro_export]
macro_rules! export_streams {
    ($backend:ty) => {};
}
