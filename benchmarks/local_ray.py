"""Settings under which a new Ray talks to this machine alone. The tests use them too."""

from pathlib import Path


def loopback_environment(home: Path) -> dict[str, str]:
    """Set these before Ray is imported. `home` is an empty folder."""
    # Without this file Ray asks the cloud providers' metadata addresses where it is running, even
    # with usage statistics and the dashboard off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(home),
        "RAY_ADDRESS": "local",  # never a cluster that happens to be running
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this keeps Ray on loopback
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "nowhere:",  # a cluster would still report that they are off
    }
