"""A leader's own certificate authority. Runs on the control node only, and needs no gRPC.

The leader makes the authority as it starts, so a deployer needs only this, once the leader is ready:

    Authority.of_leader(DaemonFolder(leader_dir)).issue_follower(name)
"""

from __future__ import annotations

import datetime
import secrets

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ..errors import RdmalabError
from ..launch import Credentials, DaemonFolder
from . import roles

# A host whose clock is behind would refuse a certificate that starts now.
_BACKDATED = datetime.timedelta(days=366)
_LIFETIME = datetime.timedelta(days=3660)


class Authority:
    def __init__(self, credentials: Credentials) -> None:
        key = serialization.load_pem_private_key(credentials.key.encode(), password=None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise RdmalabError(
                "the leader's authority has a key of the wrong kind; run the teardown playbook"
            )
        self.credentials = credentials
        self._key = key
        self._name = x509.load_pem_x509_certificate(credentials.certificate.encode()).subject

    @classmethod
    def create(cls) -> Authority:
        key = ec.generate_private_key(ec.SECP256R1())
        name = _name(f"rdmalab {secrets.token_hex(8)}")
        draft = _draft(name, name, key).add_extension(x509.BasicConstraints(True, 0), critical=True)
        certificate = _sign(draft, key)
        return cls(Credentials(certificate, certificate, _key_text(key)))

    @classmethod
    def of_leader(cls, folder: DaemonFolder) -> Authority:
        return cls(folder.read(folder.authority, Credentials))

    def issue_leader(self) -> Credentials:
        # Clients ask for this name at whichever address they dial, so tunnels and aliases need nothing.
        return self._issue(
            roles.LEADER,
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
            x509.SubjectAlternativeName([x509.DNSName(roles.LEADER)]),
        )

    def issue_operator(self) -> Credentials:
        return self._issue(roles.OPERATOR, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]))

    def issue_follower(self, name: str) -> Credentials:
        return self._issue(roles.follower(name), x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]))

    def _issue(self, common_name: str, *extensions: x509.ExtensionType) -> Credentials:
        key = ec.generate_private_key(ec.SECP256R1())
        draft = _draft(_name(common_name), self._name, key)
        draft = draft.add_extension(x509.BasicConstraints(False, None), critical=True)
        for extension in extensions:
            draft = draft.add_extension(extension, critical=False)
        return Credentials(self.credentials.certificate, _sign(draft, self._key), _key_text(key))


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _draft(subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now = datetime.datetime.now(datetime.timezone.utc)
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _BACKDATED)
        .not_valid_after(now + _LIFETIME)
    )


def _sign(draft: x509.CertificateBuilder, key: ec.EllipticCurvePrivateKey) -> str:
    return draft.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def _key_text(key: ec.EllipticCurvePrivateKey) -> str:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()
