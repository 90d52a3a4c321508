"""What chebpy needs for collocation, in jobs A and B."""

import numpy as np


def chebyshev_cardinals(n):
    """Chebyshev's points in [0, 1], and for each the chebfun that is 1 there and 0 at the rest."""
    from chebpy import chebpts
    from chebpy.bndfun import Bndfun
    from chebpy.chebtech import Chebtech
    from chebpy.utilities import Interval

    unit = Interval(0, 1)
    return chebpts(n, [0, 1])[0], [Bndfun(Chebtech.initvalues(row), unit) for row in np.eye(n)]
