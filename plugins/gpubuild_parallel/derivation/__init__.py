"""The stage `outline`: which ops and loops of the host become kernels, and their launches."""
