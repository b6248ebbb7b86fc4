import datetime

from _rdmalab.wire.authority import Authority
from cryptography import x509


def test_certificates_hold_on_a_clock_that_is_days_off():
    authority = Authority.create()
    now, skew = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=2)
    issued = (authority.issue_leader(), authority.issue_operator(), authority.issue_follower("ü" * 300))
    for credentials in (authority.credentials, *issued):
        certificate = x509.load_pem_x509_certificate(credentials.certificate.encode())
        assert certificate.not_valid_before_utc < now - skew < now + skew < certificate.not_valid_after_utc
        assert "PRIVATE" not in repr(credentials)


def test_a_followers_certificate_cannot_serve_or_sign():
    pem = Authority.create().issue_follower("leader").certificate
    extensions = x509.load_pem_x509_certificate(pem.encode()).extensions
    assert list(extensions.get_extension_for_class(x509.ExtendedKeyUsage).value) == [x509.OID_CLIENT_AUTH]
    assert not extensions.get_extension_for_class(x509.BasicConstraints).value.ca
