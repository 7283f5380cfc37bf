"""Speed and accuracy studies. Run each as `python -m benchmarks.NAME`."""
