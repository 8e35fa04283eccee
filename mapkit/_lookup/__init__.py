"""The table classes, and the reading of their inputs. `mapkit.lookup` is their public home."""
