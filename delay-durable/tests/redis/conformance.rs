//! The suite that every store must pass.

use delay_durable::redis::RedisStore;
use delay_redis_rig::Server;

delay_durable::conformance_tests!(
    #[ignore = "needs a Redis server"]
    |clock| async move {
        let server = Server::start(&["appendonly yes"]);
        (
            RedisStore::open(&server.url(), true, clock).await.unwrap(),
            server,
        )
    }
);
