"""Finds the first prime after 10,000,000. Its profile, as TAU's table and as APEX's:

pytrace run -- python3 examples/first_prime.py
pytrace summary --include first_prime.py --style tau
pytrace summary --include first_prime.py --style apex
"""


def divides(divisor: int, number: int) -> bool:
    return number % divisor == 0


def is_prime(number: int) -> bool:
    divisor = 2
    while divisor * divisor <= number:
        if divides(divisor, number):
            return False
        divisor += 1
    return number > 1


def first_prime_after(number: int) -> int:
    number += 1
    while not is_prime(number):
        number += 1
    return number


if __name__ == "__main__":
    print(first_prime_after(10_000_000))
