"""The example project that `evalpin demo` builds, and the changes that it plays out."""
