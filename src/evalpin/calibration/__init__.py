"""Labels, and the evidence that a judge matches them."""
