"""Generated datasets. Each module here calls `register_demo_dataset`."""
