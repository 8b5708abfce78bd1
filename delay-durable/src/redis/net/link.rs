//! One connection to one server.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Cmd, FromRedisValue, Pipeline, ProtocolVersion, PushInfo,
    RedisConnectionInfo, RedisResult, Value,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::unconstrained;
use tokio::time::{Instant, Sleep, sleep, timeout_at};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

use super::{Failure, tls};
use crate::redis::url::{Address, Login, Url};
use crate::{Error, Result};

type Driver = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Makes connections.
pub(super) struct Dialer {
    pub url: Url,
    tls: Option<TlsConnector>,
}

/// A connection with one user at a time, so that `WAIT` covers just that user's writes and holds
/// up nobody else. After a [`Failure::Broken`], or if a call is dropped, it must be dropped too.
pub(in crate::redis) struct Link {
    pub node: Address,
    connection: MultiplexedConnection,
    /// Polled by the user rather than spawned, which saves two task switches on every call.
    driver: Driver,
    alarm: Pin<Box<Sleep>>,
    patience: Duration,
}

impl Dialer {
    pub fn new(url: Url) -> Result<Self> {
        let tls = url.tls.as_ref().map(tls::connector).transpose();
        let tls = tls.map_err(|error| Error::Invalid(format!("cannot set up TLS: {error}")))?;
        Ok(Self { url, tls })
    }

    /// How long a server may stay silent. It leaves a call the time to try elsewhere.
    pub fn patience(&self) -> Duration {
        self.url.timeout / 3
    }

    /// A server that disagrees about TLS just closes the connection or says nothing, so a first
    /// contact that ends that way gets the likely cause.
    pub fn with_tls_advice(&self, failure: Failure) -> Failure {
        let advice = match &self.url.tls {
            None => "If that port speaks TLS, use rediss://",
            Some(files) if files.certificate.is_none() => {
                "Check that the port speaks TLS. If it wants a client certificate, add tls-cert \
                 and tls-key to the URL"
            }
            Some(_) => "Check that the port speaks TLS, and that the server trusts tls-cert",
        };
        match failure {
            Failure::Broken(text) => Failure::Broken(format!("{text}. {advice}")),
            other => other,
        }
    }

    pub async fn data_node(
        &self,
        node: &Address,
        pushes: Option<UnboundedSender<PushInfo>>,
    ) -> Result<Link, Failure> {
        self.dial(node, &self.url.login, self.url.database, pushes)
            .await
    }

    pub async fn sentinel(&self, node: &Address) -> Result<Link, Failure> {
        self.dial(node, &self.url.sentinel_login, 0, None).await
    }

    async fn dial(
        &self,
        node: &Address,
        login: &Login,
        database: u32,
        pushes: Option<UnboundedSender<PushInfo>>,
    ) -> Result<Link, Failure> {
        let mut info = RedisConnectionInfo::default()
            .set_db(database.into())
            .set_skip_set_lib_name();
        if let Some(user) = &login.user {
            // Without a password, the redis crate would go on as the default user.
            info = info.set_username(user).set_password("");
        }
        if let Some(password) = &login.password {
            info = info.set_password(password);
        }
        let mut config = AsyncConnectionConfig::new().set_response_timeout(None);
        if let Some(pushes) = pushes {
            info = info.set_protocol(ProtocolVersion::RESP3);
            config = config.set_push_sender(pushes);
        }

        let patience = self.patience();
        let give_up = Instant::now() + patience;
        let socket = timeout_at(give_up, TcpStream::connect((node.host.as_str(), node.port)))
            .await
            .unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
            .map_err(|error| Failure::WrongNode(format!("cannot connect to {node}: {error}")))?;
        let greeting = Box::pin(self.greet(node, socket, &info, config));
        let (connection, driver) = timeout_at(give_up, greeting)
            .await
            .map_err(|_| silence(node, patience))?
            .map_err(|error| Failure::from_handshake(node, &error, login.password.as_deref()))?;
        let alarm = Box::pin(sleep(patience));
        Ok(Link {
            node: node.clone(),
            connection,
            driver,
            alarm,
            patience,
        })
    }

    async fn greet(
        &self,
        node: &Address,
        socket: TcpStream,
        info: &RedisConnectionInfo,
        config: AsyncConnectionConfig,
    ) -> RedisResult<(MultiplexedConnection, Driver)> {
        socket.set_nodelay(true)?;
        match &self.tls {
            None => handshake(socket, info, config).await,
            Some(tls) => {
                let name = ServerName::try_from(node.host.clone()).map_err(io::Error::other)?;
                handshake(tls.connect(name, socket).await?, info, config).await
            }
        }
    }
}

async fn handshake(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    info: &RedisConnectionInfo,
    config: AsyncConnectionConfig,
) -> RedisResult<(MultiplexedConnection, Driver)> {
    let (connection, driver) = MultiplexedConnection::new_with_config(info, stream, config).await?;
    Ok((connection, Box::pin(driver)))
}

fn silence(node: &Address, patience: Duration) -> Failure {
    Failure::Broken(format!("{node} did not answer within {patience:.1?}"))
}

impl Link {
    /// Sends one command, and reads its reply.
    pub async fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, Failure> {
        let Self {
            node,
            connection,
            driver,
            alarm,
            patience,
        } = self;
        let request = connection.send_packed_command(command);
        let reply = drive(request, driver, alarm, *patience, node).await?;
        self.read(reply)
    }

    /// Sends commands together. Each of the replies is for [`read`](Self::read).
    pub async fn pipeline(&mut self, commands: &Pipeline) -> Result<Vec<Value>, Failure> {
        let Self {
            node,
            connection,
            driver,
            alarm,
            patience,
        } = self;
        let request = connection.send_packed_commands(commands, 0, commands.len());
        drive(request, driver, alarm, *patience, node).await
    }

    pub fn read<T: FromRedisValue>(&self, reply: Value) -> Result<T, Failure> {
        match reply {
            Value::ServerError(error) => Err(Failure::from_reply(&self.node, &error)),
            reply => T::from_redis_value(reply)
                .map_err(|_| Failure::Broken(format!("{} gave an unexpected reply", self.node))),
        }
    }

    /// Whether it has been idle for so long that a firewall may have dropped it without a word.
    pub fn is_stale(&self) -> bool {
        self.alarm.deadline().elapsed() > Duration::from_secs(60)
    }

    /// Passes pushed messages on until the connection ends, after which it must be dropped.
    pub async fn listen(&mut self) {
        self.driver.as_mut().await;
    }
}

async fn drive<T>(
    request: impl Future<Output = RedisResult<T>>,
    driver: &mut Driver,
    alarm: &mut Pin<Box<Sleep>>,
    patience: Duration,
    node: &Address,
) -> Result<T, Failure> {
    let broken = |cause: &dyn std::fmt::Display| {
        Failure::Broken(format!("the connection to {node} broke: {cause}"))
    };
    alarm.as_mut().reset(Instant::now() + patience);
    // The request waits only for the driver, which runs right here. With the task's own waker, the
    // two would keep waking the task, and with it another of the runtime's threads.
    let unheard = || Context::from_waker(Waker::noop());
    let mut request = pin!(unconstrained(request));
    let mut poll_request = || {
        request
            .as_mut()
            .poll(&mut unheard())
            .map_err(|e| broken(&e))
    };
    let closed = || Err(broken(&"the server closed it"));
    let reply = poll_fn(|cx| {
        if let Poll::Ready(reply) = poll_request() {
            return Poll::Ready(reply);
        }
        let ended = driver.as_mut().poll(cx).is_ready();
        match poll_request() {
            Poll::Ready(Err(failure)) => Poll::Ready(Err(failure)),
            _ if ended => Poll::Ready(closed()),
            Poll::Pending => alarm
                .as_mut()
                .poll(cx)
                .map(|()| Err(silence(node, patience))),
            reply => reply,
        }
    })
    .await?;
    // Makes the driver forget this task, which the next request would otherwise wake.
    match driver.as_mut().poll(&mut unheard()) {
        Poll::Pending => Ok(reply),
        Poll::Ready(()) => closed(),
    }
}
