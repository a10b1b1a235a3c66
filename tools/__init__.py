"""Development scripts. Run them from the checkout's root."""
