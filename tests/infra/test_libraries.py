from twinstep.deploy import contents

ELF_MACHINE_ARM64 = 183


def test_the_libraries_are_for_lambda_rather_than_this_machine(tmp_path):
    contents.add_libraries(tmp_path, "3.13", "arm64", None, stores=["apple"])

    assert (tmp_path / "appstoreserverlibrary").exists()
    assert not (tmp_path / "stripe").exists()
    binaries = list(tmp_path.rglob("*.so"))
    assert {path.read_bytes()[18] for path in binaries} == {ELF_MACHINE_ARM64}
    assert all(".cpython-313-" in path.name or ".abi3." in path.name for path in binaries)
