"""An assertion on errors."""

import unittest

#: `with raises(ValueError, "a regular expression"): ...`
raises = unittest.TestCase().assertRaisesRegex
