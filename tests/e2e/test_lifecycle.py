def test_smoke(sandbox, api):
    sandbox.sh("echo 1 > a")
    for verb in "checkpoint pause wake suspend wake fork stop start".split():
        print(api.operate("POST", f"{sandbox.path}:{verb}"))
    assert sandbox.sh("cat a") == "1"
    print(sandbox.record(), api.get(f"{sandbox.path}/stats"), api.get("/snapshots"))
