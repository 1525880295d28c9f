"""Was the prediction right? The service samples outcomes, and a Faust app joins and counts them."""
