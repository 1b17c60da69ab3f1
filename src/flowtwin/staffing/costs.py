"""An amount of money as people type it."""

import re

from flowtwin.errors import InputError, within

MOST_COST = 10**9

_SYMBOL = r"[A-Z]{0,2}\$|[\u00a3-\u00a5\u20a0-\u20c0]"
_CODE = r"(?<![A-Za-z/])(?:(?!DAY|PCM)[A-Z]{3}|[Kk]r\.?|z\u0142|K\u010d)(?![A-Za-z])"
_AN_HOUR = r"(?i:(?:/|per|an)\s*h(?:r|our)?)"


def read_cost(text: str) -> float:
    """With or without a currency, as in `85`, `£85.50`, `85,50 kr` or `1,200.00/h`. No other unit is taken."""
    number = re.sub(rf"{_SYMBOL}|{_CODE}|{_AN_HOUR}$|[\s']", "", text).replace("\u2212", "-")
    if re.fullmatch(r"-\D*[\d.,]+|\(\D*[\d.,]+\)", number) or text.endswith("-"):
        raise InputError(f'cost is "{text}", which is negative. Give the cost of one server for an hour.')
    if match := re.fullmatch(r"([1-9]\d{0,2}([.,])\d{3}(?:\2\d{3})*)(?!\2)([.,]\d+)", number):
        number = match[1].replace(match[2], "") + match[3]
    # Three digits after the mark could as well be thousands.
    is_plain = re.fullmatch(r"\d*([.,]\d+)?", number) and not re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number)
    if not (number and is_plain):
        raise InputError(f'cost is "{text}". Give the cost of one server for an hour, like 1200 or 85.50.')
    cost = float(number.replace(",", "."))
    within("cost", cost, 0, MOST_COST)
    return cost
