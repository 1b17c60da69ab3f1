"""An amount of money as people type it."""

import re

from flowtwin.errors import InputError, within

MOST_COST = 10**9


def read_cost(text: str) -> float:
    """With or without a currency, as in `85`, `£85.50`, `85,50 kr` or `1,200.00`."""
    number = re.sub(r"^[^\d.,(\u2212-]{1,4}|[^\d)]{1,4}$|[\s']", "", text).replace("\u2212", "-")
    if re.fullmatch(r"-\D*[\d.,]+|\(\D*[\d.,]+\)", number) or text.endswith("-"):
        raise InputError(f'cost is "{text}", which is negative. Give the cost of one server for an hour.')
    if match := re.fullmatch(r"([1-9]\d{0,2}([.,])\d{3}(?:\2\d{3})*)(?!\2)([.,]\d+)", number):
        number = match[1].replace(match[2], "") + match[3]
    # Three digits after the mark could as well be thousands.
    is_plain = re.fullmatch(r"\d*([.,]\d+)?", number) and not re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number)
    if not (number and is_plain) or re.search(r"\d\s*[km%]$", text, re.IGNORECASE):
        raise InputError(f'cost is "{text}". Give the cost of one server for an hour, like 1200 or 85.50.')
    cost = float(number.replace(",", "."))
    within("cost", cost, 0, MOST_COST)
    return cost
