# Written by `mapkit generate` from spec/. Do not edit.
