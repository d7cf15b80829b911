"""What the agent does to a guest's files and variables, so that its programs trust the gateway."""

import json

import pytest
from support.guest import act

from .guests import policy, set_policy

CA = "/usr/local/share/ca-certificates/berth.crt"
BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
FIREFOX = "/etc/firefox/policies/policies.json"
OWN_FIREFOX = "/usr/lib/firefox-esr/distribution/policies.json"
MODULE = "library=/dev/.berth/modules/pkcs11.so"
DOMAIN_RULE = policy("allowed.test")
INTERCEPTED = policy("allowed.test", tls_interception="on")
# A client of OpenSSL that has only the file, and one that has only the hashed directory.
PYTHON = f"""python3 -c 'import ssl, urllib.request as r
for roots in dict(cafile="{BUNDLE}"), dict(capath="/etc/ssl/certs"):
    context = ssl.create_default_context(**roots)
    print(r.urlopen("https://allowed.test/hello", context=context).status)'"""


def read(sandbox, path):
    return sandbox.sh(f"cat {path}", user="root")


def write(sandbox, path, text):
    sandbox.sh(f'mkdir -p $(dirname {path}); echo "$TEXT" > {path}', user="0", env={"TEXT": text})


def test_a_domain_rule_prepares_browsers_and_leaves_other_programs_alone(api):
    with api.create() as plain, api.create(network_policy=DOMAIN_RULE) as sandbox:
        added = set(sandbox.sh("compgen -e").split()) - set(plain.sh("compgen -e").split())
        assert added == {"SSL_CERT_FILE", "PLAYWRIGHT_FIREFOX_POLICIES_JSON"}
        for path in FIREFOX, "$PLAYWRIGHT_FIREFOX_POLICIES_JSON":
            assert json.loads(read(sandbox, path))["policies"] == {
                "Certificates": {"Install": [CA]}
            }

        sandbox.sh("useradd --create-home late", user="root")
        for user in "user", "root", "late":
            assert MODULE in sandbox.sh("cat ~/.pki/nssdb/pkcs11.txt; touch ~/.pki/own", user=user)


def test_java_options_are_added_to_the_users_own(api):
    def options(**env):
        return sandbox.sh("echo $JAVA_TOOL_OPTIONS", env=env)

    with api.create(network_policy=INTERCEPTED) as sandbox:
        ours = options()
        assert ours.startswith("-Djavax.net.ssl.trustStore=")
        assert options(JAVA_TOOL_OPTIONS="-Xmx1g") == f"{ours} -Xmx1g"
        assert options(JAVA_TOOL_OPTIONS="") == ""
        assert sandbox.sh("echo $PIP_CERT", env={"PIP_CERT": "own"}) == "own"
        set_policy(sandbox, DOMAIN_RULE)
        assert options() == ""


def test_the_users_own_settings_are_kept(sandbox):
    own = {"policies": {"DisableTelemetry": True, "Certificates": {"Install": ["own.pem"]}}}
    merged = {"policies": {"DisableTelemetry": True, "Certificates": {"Install": ["own.pem", CA]}}}
    database = "~/.local/share/pki/nssdb"
    sandbox.sh(f"mkdir -p {database}; printf 'library=own.so' > {database}/pkcs11.txt")
    write(sandbox, "/srv/own.json", "\ufeff" + json.dumps(own, indent=1).replace("\n", "\r\n"))
    link = f"mkdir -p $(dirname {FIREFOX}); ln -s /srv/own.json {FIREFOX}"
    sandbox.sh(f"{link}; chown user /srv/own.json; chmod 640 /srv/own.json", user="root")

    for each in DOMAIN_RULE, INTERCEPTED:
        set_policy(sandbox, each)
        assert json.loads(read(sandbox, "/srv/own.json")) == merged
        modules = sandbox.sh(f"[ ! -e ~/.pki ] && cat {database}/pkcs11.txt")
        assert modules == f"library=own.so\n\n{MODULE}\nname=Berth"
    assert sandbox.sh("stat -c '%U %a' /srv/own.json") == "user 640"

    for invalid in "{", "[]", '{"policies": {"Certificates": 1}}':
        write(sandbox, FIREFOX, invalid)
        assert read(sandbox, FIREFOX) == invalid


def test_policies_that_come_with_a_firefox_are_not_hidden(api):
    with api.create(network_policy=DOMAIN_RULE) as sandbox:
        write(sandbox, OWN_FIREFOX, '{"policies": {"DisableTelemetry": true}}')
        policies = json.loads(sandbox.sh(f"[ ! -e {FIREFOX} ] && cat {OWN_FIREFOX}"))["policies"]
        assert policies == {"DisableTelemetry": True, "Certificates": {"Install": [CA]}}


def test_an_image_that_is_laid_out_like_red_hats_and_has_an_older_certificate(sandbox, internet):
    bundle, anchors = "/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/ca-trust/source/anchors"
    older = internet.roots.read_text().strip()
    write(sandbox, CA, older)
    write(sandbox, "/etc/pki/extracted.pem", f"# before\n{older}\n# after")
    script = f"""rm -r /etc/ssl/certs; mkdir -p /etc/pki/tls/certs {anchors}
        ln -s /etc/pki/extracted.pem {bundle}; ln -s ../pki/tls/certs /etc/ssl/certs"""
    sandbox.sh(script, user="root")
    set_policy(sandbox, INTERCEPTED)
    authority = read(sandbox, CA)
    assert authority != older and read(sandbox, f"{anchors}/*") == authority
    for path in "/etc/pki/extracted.pem", bundle, BUNDLE:
        assert read(sandbox, path) == f"# before\n{authority}\n# after"
    assert sandbox.sh(PYTHON).split() == ["200", "200"]


def test_an_image_without_roots_gets_the_public_ones_despite_damaged_files(sandbox):
    damage = f"mkdir -p $(dirname {FIREFOX}); mkfifo {FIREFOX}; touch /root/.pki"
    sandbox.sh(f"rm -r /etc/ssl/certs; {damage}", user="root")
    set_policy(sandbox, INTERCEPTED)
    roots = sandbox.sh("cat $SSL_CERT_FILE")
    assert roots.count("BEGIN CERTIFICATE") > 100 and read(sandbox, CA) in roots
    assert MODULE in sandbox.sh("cat ~/.pki/nssdb/pkcs11.txt")


def test_a_link_in_a_home_gives_its_owner_no_access_to_other_files(sandbox):
    sandbox.sh("mkdir -p .pki/nssdb; ln -s /etc/hostname .pki/nssdb/pkcs11.txt")
    set_policy(sandbox, DOMAIN_RULE)
    assert MODULE not in read(sandbox, "/etc/hostname")


@pytest.mark.slow
def test_trust_outlasts_update_ca_certificates_and_a_reboot(api):
    with api.create(network_policy=INTERCEPTED) as sandbox:
        # With a few roots, this takes an emulated guest seconds and not minutes.
        sandbox.sh("sed -i '30,$d' /etc/ca-certificates.conf", user="root")
        sandbox.sh("update-ca-certificates --fresh", user="root", timeout="5m")
        assert sandbox.sh(PYTHON).split() == ["200", "200"]
        act(sandbox, "stop")
        act(sandbox, "start")
        assert read(sandbox, BUNDLE).count(read(sandbox, CA)) == 1
        assert sandbox.sh(f"test -s /dev/.berth/cacerts && {PYTHON}").split() == ["200", "200"]
