//! Which certificates an IMAP server may show: one that a trusted authority has signed for its name, or one
//! that is itself in `ca_file`.

use std::sync::Arc;

use anyhow::{Result, bail};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use super::Account;

/// `openssl req -x509` marks a self-signed certificate as an authority, which rustls refuses from a server.
#[derive(Debug)]
struct Verifier {
    named: Vec<CertificateDer<'static>>,
    usual: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.named.contains(shown) {
            true => Ok(ServerCertVerified::assertion()),
            false => self.usual.verify_server_cert(shown, chain, name, ocsp, now),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, shown, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, shown, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

pub(super) fn connector(account: &Account) -> Result<TlsConnector> {
    let found = match &account.ca_file {
        Some(path) => rustls_native_certs::load_certs_from_paths(Some(path), None),
        None => rustls_native_certs::load_native_certs(),
    };
    let named = if account.ca_file.is_some() { found.certs.clone() } else { Vec::new() };
    let mut roots = RootCertStore::empty();
    if roots.add_parsable_certificates(found.certs).0 == 0 {
        let cause = found.errors.first().map_or(String::new(), |cause| format!(" ({cause})"));
        bail!(
            "there is no certificate to trust{cause}; install ca-certificates, or name a PEM file as ca_file"
        );
    }
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it is small and quick to build"
    )]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let usual =
        WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build()?;
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config =
        config.dangerous().with_custom_certificate_verifier(Arc::new(Verifier { named, usual }));
    Ok(Arc::new(config.with_no_client_auth()).into())
}
