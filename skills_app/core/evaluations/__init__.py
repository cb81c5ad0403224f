"""Reading files of test cases, and scoring two versions on them."""
