"""Random programs, run on mapkit and on TensorFlow. docs/conformance.md describes the test."""
