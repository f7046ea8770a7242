"""A throwaway certificate authority."""

import ssl
import subprocess

NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]


def _request(*arguments):
    subprocess.run(["openssl", "req", "-x509", *NEW_KEY, *arguments], check=True,
                   capture_output=True)


class Authority:
    def __init__(self, folder):
        self.folder = folder
        self.certificate = folder / "ca.pem"
        self.key = folder / "ca.key"
        _request("-subj", "/CN=Tower test authority", "-addext", "keyUsage=keyCertSign",
                 "-keyout", self.key, "-out", self.certificate)

    def issue(self, name, *other_names):
        """Returns the files of a server certificate and its key."""
        stem = "+".join([name, *other_names])
        certificate, key = self.folder / f"{stem}.pem", self.folder / f"{stem}.key"
        if not certificate.exists():
            kind = "IP" if ":" in name or name.replace(".", "").isdigit() else "DNS"
            _request("-subj", f"/CN={name}", "-CA", self.certificate, "-CAkey", self.key,
                     "-addext", f"subjectAltName={kind}:{name}"
                     + "".join(f",DNS:{each}" for each in other_names),
                     "-addext", "basicConstraints=CA:FALSE", "-keyout", key, "-out", certificate)
        return certificate, key

    def server_context(self, *names):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(*names))
        return context

    def client_context(self):
        return ssl.create_default_context(cafile=self.certificate)
