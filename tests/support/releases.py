import build

NEW = "99.0.0"


def publish(folder, **replaced):
    """This program under a newer version, as a release folder holds it. Modules are named as `store/daily`."""
    files, index = build.package_files(), "board_mcp/manifest/index.json"
    files[index] = files[index].replace(build.VERSION.encode(), NEW.encode())
    files.update({f"board_mcp/{name}.py": source for name, source in replaced.items()})
    build.make_archive(folder / "board-mcp.pyz", files, NEW)
    return folder
