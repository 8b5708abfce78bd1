//! A server that speaks TLS, with certificates made for the occasion.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::Server;
use crate::server::free_port;

/// A server that demands a client certificate on its TLS port.
#[derive(Debug)]
pub struct TlsServer {
    /// The server. Its own port is plain, for setting it up.
    pub server: Server,
    /// The port that speaks TLS, with a certificate for 127.0.0.1.
    pub tls_port: u16,
    folder: TempDir,
}

impl TlsServer {
    /// Makes an authority and one certificate for both ends, and starts the server.
    pub fn start() -> Self {
        let folder = TempDir::new().expect("create a folder for certificates");
        write_certificates(folder.path()).expect("make certificates");

        let mut tls_port = 0;
        let server = Server::start_with(&[], |_| {
            tls_port = free_port();
            format!(
                "appendonly yes\ntls-port {tls_port}\ntls-ca-cert-file \"{0}/ca.pem\"\n\
                 tls-cert-file \"{0}/leaf.pem\"\ntls-key-file \"{0}/leaf.key\"",
                folder.path().display()
            )
        });
        Self {
            server,
            tls_port,
            folder,
        }
    }

    /// The path of `ca.pem`, `leaf.pem` or `leaf.key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

fn write_certificates(folder: &Path) -> Result<(), Box<dyn Error>> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    // Under the leaf's default name, the server would take the leaf for self-signed.
    (authority.distinguished_name).push(DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let key = KeyPair::generate()?;
    let leaf = CertificateParams::new(["127.0.0.1".into()])?.signed_by(&key, &authority)?;
    fs::write(folder.join("ca.pem"), authority.pem())?;
    fs::write(folder.join("leaf.pem"), leaf.pem())?;
    Ok(fs::write(folder.join("leaf.key"), key.serialize_pem())?)
}
