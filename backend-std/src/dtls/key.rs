//! A private key in any of PEM's formats. rtc-dtls reads only PKCS #8, so rustls holds it.

use rtc_dtls::crypto_provider::{
    CryptoError, PublicKey, PublicKeyEncoding, SignatureScheme, SigningKey,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, Signer};
use rustls::{Error, InconsistentKeys};

use super::DtlsError;

pub struct Key {
    scheme: SignatureScheme,
    signer: Box<dyn Signer>,
    public: Vec<u8>,
}

impl Key {
    pub fn new(
        chain: &[CertificateDer<'static>],
        der: &PrivateKeyDer<'_>,
    ) -> Result<Self, DtlsError> {
        let key =
            rustls::crypto::ring::sign::any_supported_type(der).map_err(|_| DtlsError::Key)?;
        if CertifiedKey::new(chain.into(), key.clone()).keys_match()
            == Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch))
        {
            return Err(DtlsError::KeyMismatch);
        }
        let schemes = [
            (
                SignatureScheme::RsaPkcs1Sha256,
                rustls::SignatureScheme::RSA_PKCS1_SHA256,
            ),
            (
                SignatureScheme::EcdsaP256Sha256,
                rustls::SignatureScheme::ECDSA_NISTP256_SHA256,
            ),
            (
                SignatureScheme::EcdsaP384Sha384,
                rustls::SignatureScheme::ECDSA_NISTP384_SHA384,
            ),
        ];
        let usable = schemes
            .into_iter()
            .find_map(|(scheme, theirs)| Some((scheme, key.choose_scheme(&[theirs])?)));
        let (scheme, signer) = usable.ok_or(DtlsError::Key)?;
        Ok(Self {
            scheme,
            signer,
            public: key.public_key().ok_or(DtlsError::Key)?.to_vec(),
        })
    }
}

impl SigningKey for Key {
    fn supports(&self, scheme: SignatureScheme) -> bool {
        scheme == self.scheme
    }

    fn public_key(&self) -> PublicKey<'_> {
        PublicKey {
            encoding: PublicKeyEncoding::SubjectPublicKeyInfoDer,
            bytes: &self.public,
        }
    }

    fn sign(&self, scheme: SignatureScheme, message: &[u8]) -> Result<Vec<u8>, CryptoError> {
        let signature = self
            .supports(scheme)
            .then(|| self.signer.sign(message).ok());
        signature.flatten().ok_or(CryptoError::InvalidPrivateKey)
    }
}
