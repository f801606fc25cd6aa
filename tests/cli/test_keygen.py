import hashlib

import yaml
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key

from tests.cli.commands import run


def test_a_pair_is_private_and_never_replaced(tmp_path):
    assert run("keygen", tmp_path / "chat.v2").exit_code == 0
    private, public = tmp_path / "chat.v2.key", tmp_path / "chat.v2.pub"
    assert private.stat().st_mode & 0o777 == 0o600
    key = load_pem_private_key(private.read_bytes(), None)
    assert run("keygen", tmp_path / "chat.v2").exit_code == 1
    assert key.public_key() == load_pem_public_key(public.read_bytes())


def test_secrets_are_fresh_and_long_enough():
    first, second = (run("keygen", "--hmac").stdout.strip() for _ in range(2))
    assert (len(first), first != second) == (64, True)
    made = yaml.load(run("keygen", "--api-key").stdout, yaml.BaseLoader)
    assert hashlib.sha256(made["apiKey"].encode()).hexdigest() == made["apiKeySha256"]
    assert run("keygen", "--hmac", "--api-key").exit_code == 2


def test_a_folder_is_no_name(tmp_path):
    assert run("keygen", tmp_path).exit_code == 2
    assert not tmp_path.with_suffix(".key").exists()
